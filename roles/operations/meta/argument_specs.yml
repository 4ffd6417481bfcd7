argument_specs:
  main:
    short_description: Give a controller what keeps the cluster running
    options:
      operations_plan:
        description: The cluster's settings, and where the kits go.
        type: dict
      operations_address:
        description: Its address on Slurm's network.
        type: str
      operations_witnesses:
        description: Other hosts, whose silence means that it is cut off.
        type: list
