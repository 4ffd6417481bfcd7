"""Build and run a hybrid HPC cluster from one Ansible inventory."""
