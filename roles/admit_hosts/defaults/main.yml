# The hosts that nodes connect to, and that slurmctld sends no names.
admit_hosts_servers: "{{ lookup('tigon_plan', 'serving') }}"
# The cluster's addresses, as nftables reads them.
admit_hosts_firewall: "{{ lookup('tigon_plan', 'names').firewall }}"
# The addresses and networks that may ask a controller for the time.
admit_hosts_time_clients: "{{ lookup('tigon_plan', 'time_clients') }}"
