argument_specs:
  main:
    short_description: Keep a server's state on its volume, also the state that it gains after its first boot
    options:
      state_volume_paths:
        description: The folders that belong on this server's volume. Without any, the role does nothing.
        type: list
        elements: str
