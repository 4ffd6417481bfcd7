# Which machine gets a network-boot node's keys. The node is a guest with a TPM. Each test stands alone.
ansible:
  playbooks:
    create: ${MOLECULE_PROJECT_DIRECTORY}/molecule/create_afresh.yml
