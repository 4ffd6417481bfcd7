argument_specs:
  main:
    short_description: Let in only what a host's roles need
    options:
      firewall_rules:
        description: What is let in. Without any, the firewall is off.
        type: raw
      firewall_hosts:
        description: The cluster's addresses, as nftables reads them. Between runs, slurmctld sends the nodes new ones.
        type: str
      firewall_pilots:
        description: Where the user of outside jobs may connect to. Without pilots, none.
        type: raw
