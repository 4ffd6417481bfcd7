# The lab's own inventory, with one host that starts as plain Debian, a site's scripts and role, and the portal.
scenario:
  test_sequence: [destroy, create, check, converge, idempotence, verify, destroy]
