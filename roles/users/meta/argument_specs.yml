argument_specs:
  main:
    short_description: Give the declared users the same ids on every host
    options:
      users_people:
        description: The users.
        type: list
        elements: dict
      users_groups:
        description: The accounts that have a Unix group, with their members.
        type: list
        elements: dict
