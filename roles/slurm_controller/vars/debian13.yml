slurm_controller_packages: [slurmctld, iproute2]
