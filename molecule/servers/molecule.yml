# A whole cluster as servers in a real OpenStack, with only a tenant's rights.
ansible:
  playbooks:
    create: ${MOLECULE_PROJECT_DIRECTORY}/molecule/create_afresh.yml
