argument_specs:
  main:
    short_description: Name a host, and tell it the others' addresses
    options:
      hostnames_node:
        description: The host's own name.
        type: str
      hostnames_names:
        description: The cluster's lines for /etc/hosts and for SSH's files.
        type: dict
