cpu:
  hosts:
    cpu1:
