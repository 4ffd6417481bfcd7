argument_specs:
  main:
    short_description: Run slurmctld, and keep its accounts
    options:
      slurm_controller_policy:
        description: The QOS, accounts, users and reservations.
        type: dict
      slurm_controller_directory:
        description: The directory, if accounts take their members from one.
        type: dict
      slurm_controller_lead:
        description: Of two controllers, the one that tries a configuration first.
        type: str
