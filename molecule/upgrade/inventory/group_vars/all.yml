# As the release's manual has it.
cluster_name: former

cluster_lab: {only: true}

cluster_boot: {interface: eno1}

cluster_clouds:
  sky:
    kind: lab
    host: {cores_per_socket: 8, memory: 16GiB}
    flavours:
      small: {cores: 2}

cluster_pools:
  disks: {hardware: {cores_per_socket: 2, memory: 4GiB}}
  diskless: {hardware: {cores_per_socket: 2, memory: 8GiB}, netboot: true}
  cloud: {cloud: sky, flavour: small, elastic: 1}

cluster_partitions:
  batch: {pools: [disks, diskless], default: true, default_time: 2h}
  cloud: {pools: [cloud], default_time: 2h}

cluster_accounts:
  physics: {core_hours: 100000}

cluster_users:
  researcher: {uid: 2001, accounts: [physics]}
