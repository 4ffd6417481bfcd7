# The users.
users_people: "{{ lookup('tigon_plan', 'users') }}"
# The accounts that have a Unix group, with their members.
users_groups: "{{ lookup('tigon_plan', 'groups') }}"
