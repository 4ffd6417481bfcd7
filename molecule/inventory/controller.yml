# Every scenario's lab has this folder as its inventory. The rest is copied here from the scenario's cluster/.
controller:
  hosts:
    mgmt:
