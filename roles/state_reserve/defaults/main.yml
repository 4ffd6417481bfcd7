# The folders of `state`, and those that are `writable` by users.
state_reserve_folders: "{{ lookup('tigon_plan', 'state_reserve') }}"
