argument_specs:
  main:
    short_description: Run slurmctld, and keep its accounts
    options:
      slurm_controller_cluster:
        description: The cluster's name.
        type: str
      slurm_controller_files:
        description: The text of slurm.conf and its companions, by name.
        type: dict
      slurm_controller_hooks:
        description: The site's own prologs, epilogs and submit rules.
        type: dict
      slurm_controller_accounts:
        description: The fair-share tree, parents first.
        type: list
        elements: dict
      slurm_controller_users:
        description: The users, with their accounts.
        type: list
        elements: dict
      slurm_controller_groups:
        description: The accounts that have a Unix group, with their members.
        type: list
        elements: dict
