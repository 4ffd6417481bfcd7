- name: Install what is the same on every host
  ansible.builtin.import_tasks: install.yml

- name: Configure it for this cluster
  ansible.builtin.import_tasks: configure.yml
