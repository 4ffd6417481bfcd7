ssh_access_service: ssh
ssh_access_job_packages: [libpam-slurm-adopt]
