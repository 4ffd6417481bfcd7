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
