# What the node must have, as JSON.
health_settings: "{{ lookup('tigon_plan', 'health') }}"
# The site's own checks.
health_scripts: "{{ lookup('tigon_plan', 'health_scripts') }}"
