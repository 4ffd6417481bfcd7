slurm_packages: [slurm-client, slurm-wlm-basic-plugins, slurm-wlm-jwt-plugin]
