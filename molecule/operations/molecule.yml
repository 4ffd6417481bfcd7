# A cluster is kept running through failures and upgrades, under a stream of jobs. The tests run once, in order.
ansible:
  playbooks:
    create: ${MOLECULE_PROJECT_DIRECTORY}/molecule/create_afresh.yml
