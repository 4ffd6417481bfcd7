controller:
  hosts:
    mgmt:
