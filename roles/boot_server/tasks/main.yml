- name: Serve the nodes that boot over the network
  ansible.builtin.include_tasks: serve.yml
  when: boot_server_settings is not none

- name: The boot service is off
  tigon_ensure:
    prune: [/etc/tigon/boot/*]
    services:
      - {name: tigon-dhcp, state: stopped}
      - {name: tigon-boot.socket, state: stopped}
      - {name: tigon-admit.socket, state: stopped}
  when: boot_server_settings is none
