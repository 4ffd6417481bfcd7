cluster_name: clusters

cluster_lab: {only: true}

cluster_pools:
  hv:
    hardware: {cores_per_socket: 2, memory: 8GiB, real_memory: 6GiB}
    hypervisor: true
    vm: {emulation: true}

cluster_partitions:
  hv: {pools: [hv]}

cluster_images:
  debian13: {services: [mpi, spark, greeter, broken]}

cluster_vm:
  services:
    greeter:
      env: {GREETING: hello from $TIGON_NAME}
      head: echo "$TIGON_VMS" >/opt/count
      compute: cp /opt/count /tmp/count
    broken:
      compute: echo the licence server is away; exit 3

cluster_users:
  researcher: {uid: 2001}
  student: {uid: 2002}
