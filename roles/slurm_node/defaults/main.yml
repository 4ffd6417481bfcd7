# The node's name in Slurm.
slurm_node_name: "{{ lookup('tigon_plan', 'node') }}"
# The controllers' addresses, between commas.
slurm_node_controller: "{{ lookup('tigon_plan', 'conf_servers') }}"
# The site's own scripts, of which the task prologs are kept on the node.
slurm_node_hooks: "{{ lookup('tigon_plan', 'hooks') }}"
# The SHA-256 of the controller's slurm.conf, if this run has seen it.
slurm_node_digest: "{{ lookup('tigon_plan', 'slurm_conf_digest') }}"
