# Formosa 3 at NCHC, after Li, Chen, Chen and Wang, "Formosa3: A Cloud-Enabled HPC Cluster in NCHC".
# From the paper: 76 nodes and their hardware, four login nodes, the six queues, InfiniBand, NFS and Lustre.
# The addresses and the servers' names are made up.
cluster_name: formosa3

cluster_pools:
  compute:
    hardware: {sockets: 2, cores_per_socket: 6, memory: 48GiB}
    rdma: true
    hypervisor: true

cluster_partitions:
  serial: {pools: [compute], max_nodes: 1, max_time: 168h, default: true}
  n4: {pools: [compute], max_nodes: 4, max_time: 120h}
  n8: {pools: [compute], max_nodes: 8, max_time: 120h}
  n16: {pools: [compute], max_nodes: 16, max_time: 96h}
  n32: {pools: [compute], max_nodes: 32, max_time: 48h}
  n64: {pools: [compute], max_nodes: 64, max_time: 48h}

# Each job goes to the smallest queue that takes it.
cluster_routing:
  - partition: serial
  - partition: n4
  - partition: n8
  - partition: n16
  - partition: n32
  - partition: n64

cluster_networks:
  management: 10.10.0.0/16
  interconnect: 10.20.0.0/16

cluster_filesystems:
  home: {}
  work: {type: lustre, source: "10.20.255.1@o2ib:/work", options: [flock]}
