argument_specs:
  main:
    short_description: Let a compute node run VM jobs
    options:
      hypervisor_node:
        description: The pool's settings for VMs. None on a host that is no hypervisor.
        type: dict
      hypervisor_shares_kernel:
        description: The host is a container, whose kernel is not its own to change.
        type: bool
      hypervisor_alert:
        description: The script that gets the audit's findings, if any.
        type: str
      hypervisor_outbound:
        description: Where users' own images may connect, as JSON. If empty, nowhere.
        type: str
      hypervisor_hpl:
        description: Install HPL, for verify.yml.
        type: bool
