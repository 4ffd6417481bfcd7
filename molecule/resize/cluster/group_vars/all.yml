cluster_name: lab
cluster_lab: {only: true}

cluster_pools:
  phys:
    hardware: {cores_per_socket: 2, memory: 4GiB}
  rc:
    hardware: {cores_per_socket: 2, memory: 2GiB}

cluster_partitions:
  physical: {pools: [phys]}
  cloud: {pools: [rc], default: true}
  debug: {nodes: rc1}
  spare: {pools: [rc]}

cluster_accounts:
  physics: {shares: 3, gid: 3001}
  chemistry: {}

cluster_users:
  researcher: {uid: 2001, accounts: [physics]}
  student: {uid: 2002, accounts: [chemistry]}
  visitor: {uid: 2003, accounts: [chemistry]}

# So that a new or requeued job starts at once.
cluster_slurm:
  AuthInfo: cred_expire=10
  SchedulerParameters: bf_interval=2,batch_sched_delay=0
