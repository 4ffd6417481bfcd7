login:
  hosts:
    mgmt:
net:
  hosts:
    net1:
