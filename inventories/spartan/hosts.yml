# The numbers of nodes, and all names, are made up.
controller:
  hosts:
    spartan-m:
login:
  hosts:
    spartan-login[1:2]:
phys:
  hosts:
    phys[001:022]:
gpu:
  hosts:
    gpu[001:075]:
