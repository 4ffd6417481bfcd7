- name: Images that nothing uses are deleted
  tigon_cloud_images:
    cloud: "{{ market_cloud_build.cloud }}"
    keep: "{{ market_cloud_keep + [market_cloud_build.image or ''] }}"
    prune: true
