argument_specs:
  main:
    short_description: Let a new cloud node report back, with its jobs, to a slurmctld that was killed
    options:
      rejoin_node:
        description: The node's name in Slurm.
        type: str
      rejoin_wanted:
        description: The node is in a cloud. Otherwise the role does nothing.
        type: bool
