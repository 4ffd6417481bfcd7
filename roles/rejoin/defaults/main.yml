# The node's name in Slurm.
rejoin_node: "{{ lookup('tigon_plan', 'node') }}"
# Only Slurm's power saving can forget a node, so the role is for the kits of cloud pools.
rejoin_wanted: "{{ lookup('tigon_plan', 'operations').settings.pools[tigon_kit].cloud is not none }}"
