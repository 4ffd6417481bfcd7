# Urgent jobs on a full cluster, under each policy. The tests edit the inventory, in order.
ansible:
  playbooks:
    create: ${MOLECULE_PROJECT_DIRECTORY}/molecule/create_afresh.yml
