# The QOS, accounts, users and reservations.
slurm_controller_policy: "{{ lookup('tigon_plan', 'policy') }}"
# The directory, if accounts take their members from one.
slurm_controller_directory: "{{ lookup('tigon_plan', 'directory') }}"
# Of two controllers, the one that tries a configuration first.
slurm_controller_lead: "{{ lookup('tigon_plan', 'lead') }}"
