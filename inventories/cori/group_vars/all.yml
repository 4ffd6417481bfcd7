# Cori at NERSC, after the report "Estimating an HPC Facility's Capacity For Accommodating Real-time Workflows".
# From the report: the numbers of nodes and cores, KNL's 96 GB, and the limits of 48 hours and of debug jobs.
# Sockets, threads, Haswell's memory, the switches and the file systems are made up.
cluster_name: cori

cluster_pools:
  haswell:
    hardware: {sockets: 2, cores_per_socket: 16, threads_per_core: 2, memory: 128GiB}
    nodes_per_switch: 384
  knl:
    hardware: {cores_per_socket: 68, threads_per_core: 4, memory: 96GiB}
    nodes_per_switch: 384

cluster_partitions:
  haswell: {pools: [haswell], max_time: 48h, default: true}
  knl: {pools: [knl], max_time: 48h}
  debug: {pools: [haswell], max_time: 30m, max_nodes: 64}

cluster_filesystems:
  home: {source: "nfs.example.org:/home"}
  scratch: {type: lustre, source: "lustre.example.org@tcp:/scratch"}
