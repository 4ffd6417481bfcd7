# The lab's own inventory, with one host that starts as plain Debian, and a site's scripts and role.
scenario:
  test_sequence: [destroy, create, check, converge, idempotence, verify, destroy]
