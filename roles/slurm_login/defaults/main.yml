# The controllers' addresses, between commas.
slurm_login_controller: "{{ lookup('tigon_plan', 'conf_servers') }}"
# Neither slurmd nor slurmctld runs here, to give commands their configuration and vouch for users.
slurm_login_needs_sackd: "{{ lookup('tigon_plan', 'needs_sackd') }}"
# The SHA-256 of the controller's slurm.conf, if this run has seen it.
slurm_login_digest: "{{ lookup('tigon_plan', 'slurm_conf_digest') }}"
