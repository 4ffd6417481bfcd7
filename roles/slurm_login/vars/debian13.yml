slurm_login_packages: [sackd, slurm-wlm-torque]
