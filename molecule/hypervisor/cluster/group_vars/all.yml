cluster_name: vms

cluster_lab: {only: true}

cluster_pools:
  hv:
    hardware: {cores_per_socket: 2, memory: 4GiB, real_memory: 2GiB}
    hypervisor: true
    vm: {emulation: true}
  whole:
    hardware: {cores_per_socket: 2, memory: 4GiB, real_memory: 2GiB}
    hypervisor: true
    vm: {emulation: true, whole_node: true}
  metal:
    hardware: {cores_per_socket: 2, memory: 2GiB}

cluster_partitions:
  metal: {pools: [metal], default: true}
  hv: {pools: [hv]}
  whole: {pools: [whole]}

cluster_images:
  debian13: {}

cluster_qos:
  normal: {grace_time: 2m}
  urgent: {priority: 100, preempts: [normal]}

cluster_users:
  researcher: {uid: 2001, accounts: [physics], qos: [normal, urgent]}
  student: {uid: 2002}

cluster_accounts:
  physics: {gid: 3001}

cluster_slurm:
  SchedulerParameters: bf_interval=2,batch_sched_delay=0
