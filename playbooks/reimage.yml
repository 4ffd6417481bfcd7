# Moves the nodes that boot the image to the inventory's, as their jobs end. One node of each pool goes first.
- name: Build the image, and give it to the controllers and the clouds
  ansible.builtin.import_playbook: resize.yml

- name: Move the nodes
  ansible.builtin.import_playbook: roll.yml
