# The cluster's name.
slurm_controller_cluster: "{{ lookup('tigon_plan', 'cluster') }}"
# The text of slurm.conf and its companions, by name.
slurm_controller_files: "{{ lookup('tigon_plan', 'slurm_files') }}"
# The site's own prologs, epilogs and submit rules.
slurm_controller_hooks: "{{ lookup('tigon_plan', 'hooks') }}"
# The fair-share tree, parents first.
slurm_controller_accounts: "{{ lookup('tigon_plan', 'accounts') }}"
# The users, with their accounts.
slurm_controller_users: "{{ lookup('tigon_plan', 'users') }}"
# The accounts that have a Unix group, with their members.
slurm_controller_groups: "{{ lookup('tigon_plan', 'groups') }}"
