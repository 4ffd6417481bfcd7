argument_specs:
  main:
    short_description: Install NVIDIA's driver
    options: {}
