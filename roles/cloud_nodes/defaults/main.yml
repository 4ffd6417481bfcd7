# The controller's settings for cloud nodes. Without them, the role does nothing.
cloud_nodes_runtime: "{{ lookup('tigon_plan', 'cloud_runtime') }}"
