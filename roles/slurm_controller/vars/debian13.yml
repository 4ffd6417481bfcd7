slurm_controller_packages: [slurmctld]
