argument_specs:
  main:
    short_description: Give a node the check that drains it while it is sick
    options:
      health_settings:
        description: What the node must have, as JSON.
        type: str
      health_scripts:
        description: The site's own checks.
        type: list
