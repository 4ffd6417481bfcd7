# Virtual clusters, with real guests under QEMU on two hypervisors.
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
