# The host's own name.
hostnames_node: "{{ lookup('tigon_plan', 'node') }}"
# Each address in the cluster, with its names.
hostnames_addresses: "{{ lookup('tigon_plan', 'addresses') }}"
