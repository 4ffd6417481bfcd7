- name: It is known whether the image must be built
  tigon_cloud_images:
    cloud: "{{ market_cloud_build.cloud }}"
    image: "{{ market_cloud_build.image }}"
  check_mode: true
  diff: false
  changed_when: false
  register: market_cloud_image

- name: The cloud gets the image
  when: market_cloud_image.changes | length > 0
  block:
    - name: The bootable disk is built
      tigon_image:
      register: market_cloud_disk

    - name: The image is uploaded
      tigon_cloud_images:
        cloud: "{{ market_cloud_build.cloud }}"
        image: "{{ market_cloud_build.image }}"
        path: "{{ market_cloud_disk.disk }}"
