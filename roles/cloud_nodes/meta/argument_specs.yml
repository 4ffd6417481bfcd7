argument_specs:
  main:
    short_description: Give the controller what it needs to start and stop cloud nodes
    options: &options
      cloud_nodes_runtime:
        description: The controller's settings for cloud nodes. Without them, the role does nothing.
        type: dict
  settle:
    short_description: Start the reconciler, update running nodes, and wait for the static ones
    options: *options
