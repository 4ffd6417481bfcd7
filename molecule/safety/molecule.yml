# What the defaults protect. Each test stands alone, and puts back what it changes.
ansible:
  playbooks:
    create: ${MOLECULE_PROJECT_DIRECTORY}/molecule/create_afresh.yml
