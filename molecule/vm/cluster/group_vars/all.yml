cluster_name: vm

# An emulated host can take longer over sudo than the 10 s that Ansible allows.
ansible_ssh_timeout: 120

cluster_lab:
  only: true
  virtual: [front, node1.vm.example.org]

cluster_pools:
  metal:
    hardware: {cores_per_socket: 2, memory: 2GiB, gpus: {p100: 4}}
    rdma: true

cluster_partitions:
  all: {pools: [metal]}

cluster_networks:
  management: 10.213.0.0/24
  storage: 10.215.0.0/24

cluster_users:
  researcher: {uid: 2001}
