argument_specs:
  main:
    short_description: Build the plugin that gives sbatch and srun their --vm options
    options: {}
