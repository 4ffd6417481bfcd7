argument_specs:
  main:
    short_description: Give a host Tigon's own programs
    options:
      tigon_code_archive:
        description: The archive, on the control host.
        type: str
      tigon_code_bytecode:
        description: Whether to compile it. A node that a job is waiting for does without.
        type: bool
