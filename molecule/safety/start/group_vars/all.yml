cluster_name: safe

cluster_lab: {only: true}

cluster_pools:
  cpu:
    hardware: {cores_per_socket: 2, memory: 4GiB}

cluster_partitions:
  batch: {pools: [cpu]}

cluster_accounts:
  physics: {gid: 3001}
  chemistry: {}

cluster_users:
  researcher: {uid: 2001, accounts: [physics]}
  student: {uid: 2002, accounts: [chemistry]}
  visitor: {uid: 2003, accounts: [chemistry]}

cluster_slurm:
  # So that a requeued job starts again at once.
  AuthInfo: cred_expire=10
