# The images that running nodes or a roll still need.
market_cloud_keep: "{{ lookup('tigon_plan', 'images_in_use') }}"
