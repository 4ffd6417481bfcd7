# A controller with a kernel and one small disk of its own, which also serves the homes.
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
