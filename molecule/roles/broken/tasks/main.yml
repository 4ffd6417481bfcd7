- name: The image cannot run a container
  ansible.builtin.file:
    path: /usr/bin/busybox
    state: absent
