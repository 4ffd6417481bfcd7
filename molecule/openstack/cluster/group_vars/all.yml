cluster_name: stack

cluster_lab: {only: true, openstack: true}

cluster_clouds:
  # The lab's one real hypervisor.
  campus:
    kind: openstack
    admin: campus-admin
    network: lab
    host: {cores_per_socket: 2, memory: 4GiB}
    flavours:
      small: {cores: 1, memory: 1GiB}
    boot_time: 30m
    answer_time: 2m
    retry_time: 15s
  # Its simulated one, with the size of Spartan's.
  nectar:
    kind: openstack
    admin: nectar-admin
    network: lab
    zone: simulated
    host: {sockets: 2, cores_per_socket: 17, memory: 272GiB}
    reserve: {cores: 2, memory: 8GiB}
    flavours:
      hpc.large: {cores: 8}
      hpc.whole: {cores: 32}

cluster_pools:
  rc: {cloud: campus, flavour: small, elastic: 2, idle_time: 20s}

cluster_partitions:
  cloud: {pools: [rc]}

# A container cannot serve NFS, so each node has its own /home.
cluster_filesystems: {}

cluster_users:
  researcher: {uid: 2001}
