argument_specs:
  main:
    short_description: Have a node that boots over the network ask for its keys
    options: {}
