# The rest is copied here from start/, and edited by the tests.
controller:
  hosts:
    mgmt:
