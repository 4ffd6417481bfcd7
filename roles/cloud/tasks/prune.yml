- name: The servers of hosts that have left are gone
  tigon_os_servers:
    cloud: "{{ cloud_build.cloud }}"
    owner: "{{ cloud_build.owner }}"
    staying: "{{ cloud_staying }}"

- name: Flavours that nothing uses are retired
  tigon_os_flavours:
    cloud: "{{ cloud_build.cloud }}"
    owner: "{{ cloud_build.owner }}"
    flavours: "{{ cloud_build.flavours }}"
    prune: true

- name: Images that nothing uses are deleted
  tigon_os_images:
    cloud: "{{ cloud_build.cloud }}"
    owner: "{{ cloud_build.owner }}"
    images: "{{ [{'name': cloud_build.images[0]}] if cloud_build.images else [] }}"
    keep: "{{ lookup('tigon_plan', 'images_in_use') }}"
    prune: true
