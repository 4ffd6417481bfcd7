login:
  hosts:
    login1:
hv:
  hosts:
    hv[1:2]:
