# The cloud's name, and that of the image that its pools boot. The playbook gives each of the plan's in turn.
market_cloud_build: "{{ lookup('tigon_plan', 'market_clouds') | first }}"
# The images that running nodes or a roll still need.
market_cloud_keep: "{{ lookup('tigon_plan', 'images_in_use') }}"
