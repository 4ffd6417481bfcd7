argument_specs:
  main:
    short_description: Put the cluster's secrets where they are needed, and nowhere else
    options:
      secrets_has_slurm:
        description: This host runs one of Slurm's daemons.
        type: bool
      secrets_is_controller:
        description: This host runs the parallel shell.
        type: bool
      secrets_mounts:
        description: The file systems that this host mounts.
        type: list
        elements: dict
      secrets_directory:
        description: The directory, if users also come from one.
        type: dict
