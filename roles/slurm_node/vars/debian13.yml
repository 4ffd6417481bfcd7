slurm_node_packages: [slurmd, libpam-slurm-adopt, dbus]
