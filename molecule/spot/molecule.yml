# Bought nodes on moto's AWS, a budget, and pilots of a real HTCondor pool. The tests edit the inventory, in order.
ansible:
  playbooks:
    create: ${MOLECULE_PROJECT_DIRECTORY}/molecule/create_afresh.yml
