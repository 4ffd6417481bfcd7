vm_options_packages: [gcc, libc6-dev, libslurm-dev]
