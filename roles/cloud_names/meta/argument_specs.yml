argument_specs:
  main:
    short_description: Let a host find cloud nodes by name
    options:
      cloud_names_prefixes:
        description: What the names of each cloud pool's nodes begin with. Without any, the role does nothing.
        type: list
        elements: str
      cloud_names_all:
        description: This host must know every running node, and not only those of its jobs.
        type: bool
