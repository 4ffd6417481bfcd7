- name: Install what is the same on every host
  ansible.builtin.import_tasks: install.yml
