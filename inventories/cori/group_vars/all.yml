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

# The report's queue policy for Haswell. It ranks them from 1 to 5, and lets real-time jobs have any size.
# The numbers for priority, the charge factors and the account are made up.
cluster_qos:
  realtime: {priority: 500}
  premium: {priority: 400, max_nodes: 1772, max_time: 48h, charge_factor: 2}
  debug: {priority: 300, max_nodes: 64, max_time: 30m}
  regular: {priority: 200, max_nodes: 1932, max_time: 48h}
  shared: {priority: 200, max_nodes: 1, max_cpus: 32, max_time: 48h}  # half a node
  scavenger: {priority: 100, max_nodes: 1772, max_time: 48h, charge_factor: 0}

cluster_accounts:
  general: {qos: [regular, premium, debug, shared, scavenger]}
  instrument: {qos: [regular, realtime], core_hours: 5000000}

cluster_filesystems:
  home: {source: "nfs.example.org:/home"}
  scratch: {type: lustre, source: "lustre.example.org@tcp:/scratch"}
