nova_compute_packages:
  - nova-common
  - sudo
  - python3-libvirt
  - libvirt-clients
  - libvirt-daemon
  - libvirt-daemon-driver-qemu
  - libvirt-daemon-driver-nodedev
  - libvirt-daemon-driver-secret
  - ipxe-qemu
nova_compute_network_packages: [neutron-common, openvswitch-switch, acl]
nova_compute_driver_file: /usr/lib/python3/dist-packages/nova/virt/tigon_slurm.py
nova_compute_qemu_group: libvirt-qemu
