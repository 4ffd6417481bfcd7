controller:
  hosts:
    mgmt:
login:
  hosts:
    login1:
