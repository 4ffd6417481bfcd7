# This host runs one of Slurm's daemons.
secrets_has_slurm: "{{ lookup('tigon_plan', 'has_slurm') }}"
# This host runs the parallel shell.
secrets_is_controller: "{{ lookup('tigon_plan', 'is_controller') }}"
# The file systems that this host mounts.
secrets_mounts: "{{ lookup('tigon_plan', 'mounts') }}"
# The directory, if users also come from one.
secrets_directory: "{{ lookup('tigon_plan', 'directory') }}"
