cluster_name: admit

cluster_lab:
  only: true
  virtual: [net1]

cluster_pools:
  net:
    hardware: {cores_per_socket: 2, memory: 4GiB}
    netboot: true

cluster_partitions:
  all: {pools: [net]}

cluster_boot: {interface: eno1, admit: tpm}

cluster_filesystems: {}

cluster_users:
  researcher: {uid: 2001}
