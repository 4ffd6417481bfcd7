# The host's own name.
slurm_database_node: "{{ lookup('tigon_plan', 'node') }}"
# The address that the controller reaches it on.
slurm_database_address: "{{ lookup('tigon_plan', 'database_address') }}"
# A dump of an existing database on the control host, to load into an empty one.
slurm_database_dump: "{{ lookup('tigon_plan', 'accounting_dump') }}"
# MariaDB's buffer pool: 4 GiB or 5% of the host's memory, whichever is more, but at most a quarter of it.
slurm_database_cache_mib: "{{ lookup('tigon_plan', 'database_cache_mib') }}"
