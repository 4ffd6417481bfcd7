- name: No other project's servers could mount the cluster's file systems
  ansible.builtin.assert:
    that: cloud_build.exposed | default([]) | length == 0
    fail_msg: >-
      {{ cloud_build.cloud }} shares the network {{ cloud_build.network.name }} with other projects, whose servers could
      read and write {{ cloud_build.exposed | default([]) | join(', ') }}. Nothing was changed. Use a network of this
      project's own, or if you trust every server on it, set cluster_clouds.{{ cloud_build.cloud }}.trust_network to true.
    quiet: true

- name: The quota has room for the servers that are always on
  tigon_os_quota:
    cloud: "{{ cloud_build.cloud }}"
    owner: "{{ cloud_build.owner }}"
    always: "{{ cloud_build.always }}"
    elastic: "{{ cloud_build.elastic }}"

- name: The flavours exist
  tigon_os_flavours:
    cloud: "{{ cloud_build.cloud }}"
    owner: "{{ cloud_build.owner }}"
    flavours: "{{ cloud_build.flavours }}"

- name: The network and its security groups exist
  tigon_os_network:
    cloud: "{{ cloud_build.cloud }}"
    owner: "{{ cloud_build.owner }}"
    name: "{{ cloud_build.network.name }}"
    subnet: "{{ cloud_build.network.subnet }}"
    external: "{{ cloud_build.network.external }}"
    dns_servers: "{{ cloud_build.network.dns_servers | default([]) }}"
    groups: "{{ cloud_build.groups }}"
    only_add: true  # the hosts' addresses are not known yet

- name: The cloud has the image
  when: cloud_build.images | length > 0
  block:
    - name: It is known whether the image must be built
      tigon_os_images:
        cloud: "{{ cloud_build.cloud }}"
        owner: "{{ cloud_build.owner }}"
        images: [{name: "{{ cloud_build.images[0] }}"}]
      check_mode: true
      diff: false
      changed_when: false
      register: cloud_image

    - name: The bootable disk is built
      tigon_image:
      when: cloud_image.changes | length > 0
      register: cloud_disk

    - name: The image is uploaded
      tigon_os_images:
        cloud: "{{ cloud_build.cloud }}"
        owner: "{{ cloud_build.owner }}"
        images: [{name: "{{ cloud_build.images[0] }}", path: "{{ cloud_disk.disk }}"}]
      when: cloud_image.changes | length > 0

- name: The hosts that are servers run
  tigon_os_servers:
    cloud: "{{ cloud_build.cloud }}"
    owner: "{{ cloud_build.owner }}"
    servers: "{{ cloud_build.servers }}"
    image: "{{ cloud_build.images[0] }}"
    network: "{{ cloud_build.network.name }}"
    external_network: "{{ cloud_build.network.external }}"
    zone: "{{ cloud_build.zone }}"
    disk_gib: "{{ cloud_build.disk_gib }}"
    boot_seconds: "{{ cloud_build.boot_seconds }}"
  when: cloud_build.servers | length > 0
