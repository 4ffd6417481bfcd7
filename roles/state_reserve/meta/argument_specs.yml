argument_specs:
  main:
    short_description: Give Slurm's state and its database space that users cannot fill
    options:
      state_reserve_folders:
        description: The folders of C(state), and those that are C(writable) by users.
        type: dict
      state_reserve_log_mib:
        description: The database's redo log, which MariaDB writes whole when it starts.
        type: int
