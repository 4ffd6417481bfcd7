- name: The controller serves images to hypervisors
  tigon_ensure:
    files:
      - {path: /var/lib/tigon-images, state: directory}
      - {path: /etc/tigon/vm-clients, content: "{{ vm_images_depot.clients | join(' ') }}"}
      - {path: /etc/systemd/system/tigon-images@.service, src: tigon-images@.service}
      - path: /etc/systemd/system/tigon-images.socket
        content: |
          [Socket]
          ListenStream=0.0.0.0:{{ vm_images_depot.port }}
          Accept=yes
          MaxConnections=8
          MaxConnectionsPerSource=2
          TriggerLimitBurst=0
          [Install]
          WantedBy=sockets.target
    services:
      - {name: tigon-images.socket, restart_on: [/etc/systemd/system/tigon-images*]}

- name: Its images are known
  ansible.builtin.find:
    paths: /var/lib/tigon-images
  register: vm_images_present

- name: Those that it lacks are built
  tigon_image:
    vms: "{{ vm_images_depot.images | difference(vm_images_present.files | map(attribute='path') | map('basename')) }}"
  register: vm_images_built

- name: It has them
  ansible.builtin.copy:
    src: "{{ item.value }}"
    dest: /var/lib/tigon-images/{{ item.key }}
    mode: "0644"
  loop: "{{ vm_images_built.files | dict2items }}"
  loop_control:
    label: "{{ item.key }}"
  diff: false
  when: not ansible_check_mode
