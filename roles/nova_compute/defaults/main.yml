# The host's settings as a compute host of OpenStack. Without them, it takes no further servers.
nova_compute_host: "{{ lookup('tigon_plan', 'nova') }}"
