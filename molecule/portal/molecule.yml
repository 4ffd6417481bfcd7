# The portal in a real Chromium, with real guests behind it. Its screenshots go to inventory/.tigon/screenshots.
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
