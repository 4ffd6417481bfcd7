# A machine with no disk boots from the lab's network, and mounts our NFS and a real CephFS.
ansible:
  playbooks:
    create: ${MOLECULE_SCENARIO_DIRECTORY}/create.yml
