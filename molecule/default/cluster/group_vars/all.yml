cluster_name: lab

cluster_lab:
  only: true

cluster_pools:
  phys:
    hardware: {cores_per_socket: 2, memory: 4GiB}
    hypervisor: true
    vm: {emulation: true}
  rc:
    hardware: {cores_per_socket: 2, memory: 2GiB}
  gpu:
    hardware: {cores_per_socket: 2, memory: 4GiB, gpus: {p100: 4}}

cluster_partitions:
  physical: {pools: [phys], max_time: 30d}
  cloud: {pools: [rc], max_time: 30d, default: true}
  gpu: {pools: [gpu], max_time: 7d}
  debug: {nodes: "phys1,rc1", max_time: 30m, accounts: [physics]}

cluster_routing:
  - {gpus: true, partition: gpu}
  - {max_nodes: 1, partition: cloud}
  - {partition: physical}

cluster_networks:
  management: 10.213.0.0/24
  interconnect: 10.214.0.0/24

cluster_accounts:
  physics: {shares: 3, gid: 3001}
  teaching: {shares: 1, gid: 3002}

cluster_users:
  researcher: {uid: 2001, accounts: [physics]}
  student: {uid: 2002, accounts: [teaching]}
