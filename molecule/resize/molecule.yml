# A running cluster is changed in every way, under a stream of jobs. The tests edit the inventory, in order.
ansible:
  playbooks:
    create: create.yml
