# A machine with no disk boots from the lab's network, and mounts our NFS and a real CephFS.
ansible:
  playbooks:
    prepare: ${MOLECULE_SCENARIO_DIRECTORY}/prepare.yml

scenario:
  converge_sequence: [create, prepare, converge]
  test_sequence: [destroy, create, prepare, converge, idempotence, verify, destroy]
