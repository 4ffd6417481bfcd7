cluster_name: whole

# An emulated host can take longer over sudo than the 10 s that Ansible allows.
ansible_ssh_timeout: 120

cluster_lab: {only: true, openstack: true}

cluster_clouds:
  campus:
    kind: openstack
    boot_time: 30m
    answer_time: 2m
    servers:
      mgmt: {flavour: m1.small, volume: 4GiB}
      login1: {flavour: m1.small}

cluster_pools:
  rc: {cloud: campus, flavour: m1.small, static: 1}

cluster_partitions:
  cloud: {pools: [rc]}

cluster_users:
  researcher: {uid: 2001}
