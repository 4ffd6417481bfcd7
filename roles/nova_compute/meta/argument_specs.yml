argument_specs:
  main:
    short_description: Join a hypervisor to an existing OpenStack, whose servers then run as Slurm jobs
    options:
      nova_compute_host:
        description: The host's settings as a compute host of OpenStack. Without them, it takes no further servers.
        type: dict
