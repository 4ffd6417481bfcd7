cluster_name: net

# An emulated host can take longer over sudo than the 10 s that Ansible allows.
ansible_ssh_timeout: 120

cluster_lab:
  only: true
  virtual: [front, net1]

cluster_pools:
  net:
    hardware: {cores_per_socket: 2, memory: 4GiB}
    netboot: true

cluster_partitions:
  all: {pools: [net]}

cluster_networks:
  management: 10.213.0.0/24
  storage: 10.215.0.0/24

cluster_boot: {interface: eno1, admit: network}

cluster_filesystems:
  home: {}
  data:
    type: cephfs
    source: 10.213.0.2:/
    network: management
    options: [name=hpc]
    # Ceph's header, and 16 bytes.
    secret: "AQAAAAAAAAAAABAA{{ lookup('ansible.builtin.password', inventory_dir ~ '/files/ceph', length=16) | b64encode }}"

cluster_firewall:
  open: [{ports: [3300, 6789, 7000-7099], hosts: mgmt}]

cluster_users:
  researcher: {uid: 2001}
