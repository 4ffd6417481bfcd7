# Spartan at the University of Melbourne, after Lafayette and others, "The Chimera and the Cyborg".
# From the paper: the three kinds of node, RDMA, Ceph, the routing, that there are 24 partitions, and the
# names physical, cloud, water, ashley and punim0095. Everything else is made up.
cluster_name: spartan

cluster_pools:
  phys:
    hardware: {sockets: 2, cores_per_socket: 6, memory: 256GiB}
    rdma: true
    hypervisor: true
  gpu:
    hardware: {sockets: 2, cores_per_socket: 12, memory: 128GiB, gpus: {p100: 4}}
    rdma: true
  rc:
    cloud: nectar
    flavour: hpc.large
    static: 4
    elastic: 96

cluster_clouds:
  nectar:
    kind: openstack
    network: cluster
    # Chosen so that eight cores carry the paper's 64 GiB.
    host: {sockets: 2, cores_per_socket: 17, memory: 272GiB}
    reserve: {cores: 2, memory: 8GiB}
    flavours:
      hpc.small: {cores: 2}
      hpc.large: {cores: 8, memory: 64GiB}

cluster_partitions:
  cloud: {pools: [rc], max_time: 30d, default: true}
  physical: {nodes: "phys[001-014]", max_time: 30d}
  gpu: {nodes: "gpu[001-003]", max_time: 7d}
  gpgpu: {nodes: "gpu[004-073]", max_time: 7d, accounts: [lief]}
  water: {nodes: "phys[015-017]", accounts: [water]}
  ashley: {nodes: "phys[018-019]", accounts: [ashley]}
  punim0095: {nodes: "phys[020-022]", accounts: [punim0095]}
  debug: {nodes: "phys[001-002],rc[001-002]", max_time: 30m}
  interactive: {nodes: "rc[001-004]", max_time: 8h, max_nodes: 1}
  short-cloud: {pools: [rc], max_time: 1h, slurm: {PriorityJobFactor: 10}}
  long-cloud: {nodes: "rc[081-100]", max_time: 90d}
  short-physical: {pools: [phys], max_time: 1h, slurm: {PriorityJobFactor: 10}}
  long-physical: {nodes: "phys[011-014]", max_time: 90d}
  wide: {nodes: "phys[001-014]", min_nodes: 8, max_time: 2d}
  short-gpu: {pools: [gpu], max_time: 1h, max_nodes: 1}
  long-gpgpu: {nodes: "gpu[064-073]", max_time: 30d, accounts: [lief]}
  gpgpu-test: {nodes: "gpu[074-075]", max_time: 2h, accounts: [lief]}
  cloud-test: {nodes: "rc[003-004]", max_time: 2h, accounts: [operations]}
  physical-test: {nodes: "phys[013-014]", max_time: 2h, accounts: [operations]}
  training: {nodes: "rc[005-020]", max_time: 4h, accounts: [teaching]}
  training-gpu: {nodes: "gpu[074-075]", max_time: 4h, accounts: [teaching]}
  build: {nodes: "phys001,gpu001", max_time: 12h, accounts: [operations]}
  transfer: {nodes: "rc[001-002]", max_time: 2d, max_nodes: 1}
  everything: {pools: [phys, gpu, rc], accounts: [operations], slurm: {Hidden: true}}

cluster_routing:
  - {gpus: true, partition: gpgpu}
  - {gpus: true, partition: gpu}
  - {max_nodes: 1, partition: cloud}
  - {partition: physical}

cluster_networks:
  management: 10.10.0.0/16
  interconnect: 10.20.0.0/16

cluster_filesystems:
  home: {type: cephfs, source: "ceph.example.org:/home", options: [name=spartan]}
  project: {type: cephfs, source: "ceph.example.org:/project", options: [name=spartan]}
  scratch: {type: cephfs, source: "ceph.example.org:/scratch", options: [name=spartan]}

cluster_images:
  node: {nvidia: true}
