argument_specs:
  main:
    short_description: Name a host, and tell it the others' addresses
    options:
      hostnames_node:
        description: The host's own name.
        type: str
      hostnames_addresses:
        description: Each address in the cluster, with its names.
        type: list
        elements: dict
