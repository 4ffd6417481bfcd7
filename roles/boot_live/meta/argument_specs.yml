argument_specs:
  main:
    short_description: Give the image a kernel that boots over the network
    options: {}
