# The host's own name.
hostnames_node: "{{ lookup('tigon_plan', 'node') }}"
# The cluster's lines for /etc/hosts and for SSH's files.
hostnames_names: "{{ lookup('tigon_plan', 'names') }}"
