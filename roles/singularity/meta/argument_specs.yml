argument_specs:
  main:
    short_description: Install Apptainer as the module Singularity
    options:
      singularity_paths:
        description: The shared folders that containers see.
        type: list
        elements: str
