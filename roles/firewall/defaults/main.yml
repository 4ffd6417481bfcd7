# What is let in. Without any, the firewall is off.
firewall_rules: "{{ lookup('tigon_plan', 'firewall') }}"
# The cluster's addresses, as nftables reads them. Between runs, slurmctld sends the nodes new ones.
firewall_hosts: "{{ lookup('tigon_plan', 'names').firewall }}"
# Where the user of outside jobs may connect to. Without pilots, none.
firewall_pilots: "{{ (lookup('tigon_plan', 'pilots') or {}).get('firewall') }}"
