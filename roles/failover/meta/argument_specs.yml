argument_specs:
  main:
    short_description: Keep the state of two controllers on a share
    options:
      failover_lead:
        description: The controller whose state moves there.
        type: str
