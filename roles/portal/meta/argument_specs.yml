argument_specs:
  main:
    short_description: Serve the web portal on a login node
    options:
      portal_plan:
        description: Its settings and certificate. Without them, the role stops it.
        type: dict
