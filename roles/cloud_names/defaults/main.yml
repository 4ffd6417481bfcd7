# What the names of each cloud pool's nodes begin with. Without any, the role does nothing.
cloud_names_prefixes: "{{ lookup('tigon_plan', 'cloud_prefixes') }}"
# This host must know every running node, and not only those of its jobs.
cloud_names_all: "{{ lookup('tigon_plan', 'is_login') or lookup('tigon_plan', 'is_controller') }}"
