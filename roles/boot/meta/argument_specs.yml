argument_specs:
  main:
    short_description: Make a root tree bootable, with a kernel and cloud-init
    options: {}
