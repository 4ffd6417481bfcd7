argument_specs:
  main:
    short_description: Keep an image for VM jobs quiet once it has booted
    options: {}
