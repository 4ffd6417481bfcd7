- name: The host greets its users
  ansible.builtin.copy:
    content: "Welcome to {{ cluster_name }}\n"
    dest: /etc/motd
    mode: "0644"
