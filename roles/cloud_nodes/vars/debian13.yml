cloud_nodes_packages: [openssl]
# For each kind of cloud.
cloud_nodes_sdks:
  lab: []
  openstack: [python3-openstacksdk]
