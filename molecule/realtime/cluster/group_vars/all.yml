cluster_name: urgent

cluster_lab: {only: true}

cluster_pools:
  cpu:
    hardware: {cores_per_socket: 2, memory: 4GiB, real_memory: 2GiB}
    hypervisor: true
    vm: {emulation: true}
  gpu:
    hardware: {cores_per_socket: 2, memory: 4GiB, real_memory: 2GiB, gpus: {p100: 1}}

cluster_partitions:
  batch: {pools: [cpu, gpu]}

cluster_realtime:
  policy: cancel
  users: [beamline]
  accounts: [emergency]
  max_nodes: 4
  memory: 512MiB
  grace_time: 6s
  fallback_after: 20s

cluster_users:
  researcher: {uid: 2001}
  beamline: {uid: 2002, accounts: [optics]}
  forecaster: {uid: 2003, accounts: [floods]}

cluster_accounts:
  general: {}
  # Neither may hold a real-time job back.
  optics: {core_hours: 0, limits: {running_jobs: 0}}
  emergency: {}
  floods: {parent: emergency}

cluster_monitoring: {every: 5s}

cluster_slurm:
  SchedulerParameters: bf_interval=2
