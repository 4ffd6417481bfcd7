cluster_name: spartan

cluster_lab: {only: true}

cluster_pools:
  hv:
    hardware: {cores_per_socket: 2, memory: 8GiB, real_memory: 6GiB}
    hypervisor: true
    vm: {emulation: true}
  metal:
    hardware: {cores_per_socket: 2, memory: 2GiB}

cluster_partitions:
  batch: {pools: [metal, hv], default: true, max_time: 2d}
  virtual: {pools: [hv], max_time: 12h}

cluster_vm: {outbound: [10.213.0.0/16]}


cluster_portal: {attempts: 3}

cluster_users:
  researcher: {uid: 2001}
  student: {uid: 2002}
  former: {uid: 2003}
  leaver: {uid: 2004}

cluster_slurm:
  SchedulerParameters: bf_interval=2,batch_sched_delay=0
