argument_specs:
  main:
    short_description: Install Lmod, for the module command
    options: {}
