# The controller's settings and code for cloud nodes. Without them, the role does nothing.
cloud_nodes_runtime: "{{ lookup('tigon_plan', 'cloud_runtime') }}"
