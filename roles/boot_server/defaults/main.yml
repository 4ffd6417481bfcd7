# The interface, the nodes and their images. Without them, the service is off.
boot_server_settings: "{{ lookup('tigon_plan', 'boot_service') }}"
# This controller's address on that interface.
boot_server_address: "{{ lookup('tigon_plan', 'slurm_address') }}"
