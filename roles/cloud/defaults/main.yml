# What the cluster keeps in one OpenStack. The playbook gives each of the plan's cloud_builds in turn.
cloud_build: "{{ lookup('tigon_plan', 'cloud_builds') | first }}"
# The inventory's hosts, and those that have left it and still drain.
cloud_staying: "{{ lookup('tigon_plan', 'present') }}"
