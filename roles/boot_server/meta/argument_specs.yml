argument_specs:
  main:
    short_description: Boot nodes over the network
    options:
      boot_server_settings:
        description: The interface, the nodes and their images. Without them, the service is off.
        type: raw
      boot_server_address:
        description: This controller's address on that interface.
        type: str
