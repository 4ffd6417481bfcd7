cluster_name: storage

# An emulated host can take longer over sudo than the 10 s that Ansible allows.
ansible_ssh_timeout: 120

cluster_lab:
  only: true
  virtual: [mgmt]

cluster_pools:
  cpu:
    hardware: {cores_per_socket: 2, memory: 2GiB}

cluster_partitions:
  batch: {pools: [cpu]}

cluster_users:
  researcher: {uid: 2001}
