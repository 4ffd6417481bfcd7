argument_specs:
  main:
    short_description: Let a node that is bought heed its eviction, stage data, and shut down when it is alone
    options:
      market_node_settings:
        description: Where the node hears of an eviction, how long it goes on alone, and its data.
        type: dict
