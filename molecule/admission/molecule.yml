# Which machine gets a network-boot node's keys. The node is a guest with a TPM.
{}
