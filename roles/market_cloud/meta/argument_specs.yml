argument_specs:
  main:
    short_description: Give AWS or Google the cluster's image
    options: &options
      market_cloud_build:
        description: The cloud's name, and that of the image that its pools boot.
        type: dict
      market_cloud_keep:
        description: The images that running nodes or a roll still need.
        type: list
  prune:
    short_description: Delete the cluster's former images there
    options: *options
