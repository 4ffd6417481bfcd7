# The host and port of the metadata service that the node's cloud has. Without them, the role does nothing.
user_data_privacy_service: "{{ lookup('tigon_plan', 'metadata_service') }}"
