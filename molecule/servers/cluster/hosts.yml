login:
  hosts:
    login1:
