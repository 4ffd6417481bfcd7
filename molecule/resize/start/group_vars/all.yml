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

cluster_accounts:
  physics: {shares: 3}

cluster_users:
  researcher: {uid: 2001, accounts: [physics]}
  student: {uid: 2002, accounts: [physics]}

cluster_slurm:
  # So that a requeued job starts again at once.
  AuthInfo: cred_expire=10
