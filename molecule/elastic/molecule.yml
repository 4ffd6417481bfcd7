# Cloud nodes on the lab's own cloud, with faults injected. The last tests edit the inventory, in order.
ansible:
  playbooks:
    create: ${MOLECULE_PROJECT_DIRECTORY}/molecule/create_afresh.yml
