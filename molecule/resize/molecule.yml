# A running cluster is changed in every way, under a stream of jobs. The tests edit the inventory, in order.
ansible:
  playbooks:
    create: ${MOLECULE_PROJECT_DIRECTORY}/molecule/create_afresh.yml
