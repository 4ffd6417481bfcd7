cloud_nodes_packages: [openssl]
# For each kind of cloud.
cloud_nodes_sdks:
  aws: [python3-boto3]
  gce: [python3-googleapi]
  lab: []
  openstack: [python3-openstacksdk]
