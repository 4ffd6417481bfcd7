# The paper says "more than 1,000" nodes. The names are made up.
controller:
  hosts:
    nemo-m:
login:
  hosts:
    nemo-login[1:2]:
compute:
  hosts:
    n[0001:1000]:
