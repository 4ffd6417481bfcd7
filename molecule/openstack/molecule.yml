# A real OpenStack, whose servers boot the node image under QEMU. The tests edit the inventory, in order.
ansible:
  playbooks:
    create: ${MOLECULE_PROJECT_DIRECTORY}/molecule/create_afresh.yml
