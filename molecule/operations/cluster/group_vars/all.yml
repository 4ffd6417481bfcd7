cluster_name: lab
cluster_lab: {only: true}

cluster_pools:
  phys:
    hardware: {cores_per_socket: 2, memory: 4GiB}
  net:
    hardware: {cores_per_socket: 2, memory: 8GiB}
    netboot: true
  rc: {cloud: campus, flavour: small, static: 1, elastic: 2, idle_time: 20s}

cluster_clouds:
  campus:
    kind: lab
    host: {cores_per_socket: 8, memory: 12GiB}
    flavours:
      small: {cores: 2}

cluster_partitions:
  batch: {pools: [phys, net], default: true}
  cloud: {pools: [rc]}

cluster_networks:
  management: 10.213.0.0/24
  interconnect: 10.214.0.0/24

cluster_users:
  researcher: {uid: 2001}

cluster_boot: {interface: eno1, admit: network, boot_time: 3m}
cluster_health: {every: 5s}
cluster_monitoring: {every: 10s}

cluster_slurm:
  SchedulerParameters: bf_interval=2
