argument_specs:
  main:
    short_description: Let users submit jobs, with Slurm's commands or Torque's
    options:
      slurm_login_controller:
        description: The controllers' addresses, between commas.
        type: str
      slurm_login_needs_sackd:
        description: No other daemon of Slurm's runs here to vouch for users.
        type: bool
      slurm_login_digest:
        description: The SHA-256 of the controller's slurm.conf, if this run has seen it.
        type: str
