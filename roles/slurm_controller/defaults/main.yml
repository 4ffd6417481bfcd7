# The QOS, accounts, users and reservations.
slurm_controller_policy: "{{ lookup('tigon_plan', 'policy') }}"
# The directory, if accounts take their members from one.
slurm_controller_directory: "{{ lookup('tigon_plan', 'directory') }}"
# The program that does so, file by file.
slurm_controller_policy_code: "{{ lookup('tigon_plan', 'policy_code') }}"
