argument_specs:
  main:
    short_description: Have daemons and mounts come back by themselves, in whatever order the hosts boot
    options: {}
