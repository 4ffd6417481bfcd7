"""OpenStack's own servers as Slurm jobs, on hypervisors that are also Nova's compute hosts."""
