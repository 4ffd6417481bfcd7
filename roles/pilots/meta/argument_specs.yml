argument_specs:
  main:
    short_description: Lend idle nodes to an outside HTCondor pool
    options:
      pilots_plan:
        description: The outside pool, the program that serves it, and the login node that runs that.
        type: dict
