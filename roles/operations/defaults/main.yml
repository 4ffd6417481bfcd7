# The cluster's settings, and where the kits go.
operations_plan: "{{ lookup('tigon_plan', 'operations') }}"
# Its address on Slurm's network.
operations_address: "{{ lookup('tigon_plan', 'slurm_address') }}"
# Other hosts, whose silence means that it is cut off.
operations_witnesses: "{{ lookup('tigon_plan', 'witnesses') }}"
