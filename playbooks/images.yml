- name: Check the inventory
  ansible.builtin.import_playbook: check.yml

- name: Build the node image
  ansible.builtin.import_playbook: image_build.yml
  vars:
    tigon_image_wanted: true
