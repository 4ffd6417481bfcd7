argument_specs:
  main:
    short_description: Keep a cloud node's user data from its users
    options:
      user_data_privacy_service:
        description: The host and port of the metadata service that the node's cloud has.
        type: dict
