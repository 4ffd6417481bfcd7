argument_specs:
  main:
    short_description: Run slurmdbd on MariaDB
    options:
      slurm_database_node:
        description: The host's own name.
        type: str
      slurm_database_address:
        description: The address that the controller reaches it on.
        type: str
      slurm_database_dump:
        description: A dump of an existing database on the control host, to load into an empty one.
        type: str
      slurm_database_cache_mib:
        description: "MariaDB's buffer pool: 4 GiB or 5% of the host's memory, whichever is more, but at most a quarter of it."
        type: int
