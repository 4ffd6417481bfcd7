# What every scenario shares. Each has its inventory in cluster/, and its tests in tests/.
prerun: false

ansible:
  env:
    ANSIBLE_CONFIG: ${MOLECULE_PROJECT_DIRECTORY}/ansible.cfg
    ANSIBLE_ROLES_PATH: ${MOLECULE_PROJECT_DIRECTORY}/roles:${MOLECULE_PROJECT_DIRECTORY}/molecule/roles
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/molecule/inventory
  playbooks:
    create: ${MOLECULE_PROJECT_DIRECTORY}/molecule/create.yml
    destroy: ${MOLECULE_PROJECT_DIRECTORY}/molecule/destroy.yml
    converge: ${MOLECULE_PROJECT_DIRECTORY}/site.yml

scenario:
  create_sequence: [create]
  converge_sequence: [create, converge]
  destroy_sequence: [destroy]
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]

verifier:
  name: testinfra
  options:
    v: true
