argument_specs:
  main:
    short_description: Install what all of Slurm's daemons need
    options: {}
