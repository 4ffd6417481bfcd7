# What the cluster keeps in one OpenStack. The playbook gives each of the plan's cloud_builds in turn.
cloud_build: "{{ lookup('tigon_plan', 'cloud_builds') | first }}"
