argument_specs:
  main:
    short_description: Install clush, with a group for each pool and partition
    options:
      parallel_shell_groups:
        description: The node list of each group.
        type: dict
