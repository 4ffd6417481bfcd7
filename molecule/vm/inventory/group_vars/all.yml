cluster_name: vm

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
