# NEMO at the University of Freiburg, after Lafayette and others, "The Chimera and the Cyborg". It ran Moab.
# From the paper: the hardware, islands of 44, a hypervisor on every node, and BeeGFS on the interconnect.
# The partitions, the reserve, the addresses and the NFS home are made up.
cluster_name: nemo

cluster_pools:
  compute:
    hardware: {sockets: 2, cores_per_socket: 10, threads_per_core: 2, memory: 128GiB}
    nodes_per_switch: 44
    rdma: true
    hypervisor: true
    reserve: {memory: 6GiB}

cluster_partitions:
  compute: {pools: [compute], max_time: 4d, default: true}
  express: {nodes: "n[0969-1000]", max_time: 15m}

cluster_networks:
  management: 10.10.0.0/16
  interconnect: 10.20.0.0/16

cluster_filesystems:
  home: {}
  scratch: {type: beegfs, source: 10.20.255.1, network: interconnect}
