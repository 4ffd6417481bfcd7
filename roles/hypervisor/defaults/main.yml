# The pool's settings for VMs. None on a host that is no hypervisor.
hypervisor_node: "{{ lookup('tigon_plan', 'hypervisor') }}"
# The host is a container, whose kernel is not its own to change.
hypervisor_shares_kernel: "{{ lookup('tigon_plan', 'shares_kernel') }}"
# The script that gets the audit's findings, if any.
hypervisor_alert: "{{ lookup('tigon_plan', 'vm_alert') }}"
# Where users' own images may connect, as JSON. If empty, nowhere.
hypervisor_outbound: "{{ lookup('tigon_plan', 'vm_outbound') }}"
# Install HPL, for verify.yml.
hypervisor_hpl: "{{ lookup('tigon_plan', 'vm_hpl') }}"
