# The host's own name.
slurm_database_node: "{{ lookup('tigon_plan', 'node') }}"
# The address that the controller reaches it on.
slurm_database_address: "{{ lookup('tigon_plan', 'database_address') }}"
