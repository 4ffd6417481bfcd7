# The names are made up.
controller:
  hosts:
    cori-m:
login:
  hosts:
    cori-login[01:12]:
haswell:
  hosts:
    nid[00001:02388]:
knl:
  hosts:
    nid[02389:12076]:
