cluster_name: lab

# Remove this when the hosts are real ones.
cluster_lab:
  only: true

cluster_pools:
  phys:
    hardware: {cores_per_socket: 2, memory: 4GiB}
    hypervisor: true    # these nodes also run VM jobs
    vm: {emulation: true}
  rc:                   # rc001 is always on, and rc002 to rc004 exist only while jobs need them
    cloud: campus
    flavour: small
    static: 1
    elastic: 3
    idle_time: 1m
  gpu:
    hardware: {cores_per_socket: 2, memory: 4GiB, gpus: {p100: 4}}

cluster_clouds:
  campus:
    kind: lab           # on real hosts: openstack
    host: {cores_per_socket: 8, memory: 12GiB}
    flavours:
      small: {cores: 2}

cluster_partitions:
  physical: {pools: [phys], max_time: 30d}
  cloud: {pools: [rc], max_time: 30d, default: true}
  gpu: {pools: [gpu], max_time: 7d}
  debug: {nodes: "phys1,rc001", max_time: 30m, accounts: [physics]}

cluster_routing:
  - {gpus: true, partition: gpu}
  - {max_nodes: 1, partition: cloud}
  - {partition: physical}

cluster_images:          # for VM jobs
  debian13: {}
  debian12: {}

cluster_networks:
  management: 10.213.0.0/24
  interconnect: 10.214.0.0/24

cluster_accounts:
  physics: {shares: 3, gid: 3001}
  teaching: {shares: 1, gid: 3002}

cluster_users:
  researcher: {uid: 2001, accounts: [physics]}
  student: {uid: 2002, accounts: [teaching]}
