# The node list of each group.
parallel_shell_groups: "{{ lookup('tigon_plan', 'node_groups') }}"
