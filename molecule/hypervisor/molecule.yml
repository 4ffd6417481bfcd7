# VM jobs, with real guests under QEMU. The last tests edit the inventory, in order.
ansible:
  playbooks:
    create: ${MOLECULE_PROJECT_DIRECTORY}/molecule/create_afresh.yml
