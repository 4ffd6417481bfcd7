cluster_name: elastic

cluster_lab: {only: true}

cluster_clouds:
  sky:
    kind: lab
    host: {cores_per_socket: 8, memory: 16GiB}
    flavours:
      small: {cores: 1}
      large: {cores: 2}
    boot_time: 45s
    answer_time: 6s
    retry_time: 15s

cluster_pools:
  phys: {hardware: {cores_per_socket: 2, memory: 2GiB}}
  near: {cloud: sky, flavour: small, elastic: 4, idle_time: 3s, weight: 1}
  far: {cloud: sky, flavour: small, elastic: 2, idle_time: 3s, weight: 10}
  steady: {cloud: sky, flavour: small, static: 1}

cluster_partitions:
  cloud: {pools: [near, far], default: true}
  near: {pools: [near]}
  steady: {pools: [steady]}
  mixed: {pools: [phys, near]}

cluster_users:
  researcher: {uid: 2001}
