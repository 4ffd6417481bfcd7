argument_specs:
  main:
    short_description: Let the cluster's hosts reach its servers, also those outside the run's limit
    options:
      admit_hosts_servers:
        description: The hosts that nodes connect to, and that slurmctld sends no names.
        type: list
        elements: str
      admit_hosts_firewall:
        description: The cluster's addresses, as nftables reads them.
        type: str
      admit_hosts_time_clients:
        description: The addresses and networks that may ask a controller for the time.
        type: list
        elements: str
