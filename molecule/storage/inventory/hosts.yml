controller:
  hosts:
    mgmt:
cpu:
  hosts:
    cpu1:
