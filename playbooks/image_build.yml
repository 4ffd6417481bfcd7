- name: Build the node image on the control host
  hosts: all
  gather_facts: false
  tags: [images]
  tasks:
    - name: The image is wanted
      when: tigon_image_wanted | default(lookup('tigon_plan', 'image_wanted'))
      run_once: true
      block:
        - name: The root tree and the bootable disk are built
          tigon_image:
            disk: "{{ tigon_image_disk | default(true) }}"
          register: tigon_built_image

        - name: This is where they are
          ansible.builtin.debug:
            msg: "{{ tigon_built_image | dict2items | rejectattr('key', 'in', ['changed', 'failed']) | items2dict }}"
