# Moves those nodes back to the image that they had before the last reimage.yml.
- name: Reach the controller
  ansible.builtin.import_playbook: reach.yml
  vars:
    tigon_exclusive: false

- name: Move the nodes back
  ansible.builtin.import_playbook: roll.yml
  vars:
    tigon_back: true
