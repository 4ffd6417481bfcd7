- name: The controller has the interface that the nodes boot from
  ansible.builtin.command:
    argv: [ip, -brief, address, show, to, "{{ boot_server_address }}", label, "{{ boot_server_settings.interface }}"]
  check_mode: false
  changed_when: false
  register: boot_server_link
  failed_when: false

- name: It is the declared one
  ansible.builtin.assert:
    that: boot_server_address in boot_server_link.stdout or ansible_check_mode
    fail_msg: >-
      cluster_boot.interface: {{ inventory_hostname }} has no {{ boot_server_settings.interface }}
      with its address on Slurm's network, {{ boot_server_address }}.
    quiet: true

- name: It has a folder for boot files
  tigon_ensure:
    files: [{path: /var/lib/tigon-boot, state: directory}]

- name: The boot files that it has are known
  ansible.builtin.find:
    paths: /var/lib/tigon-boot
    patterns: root.squashfs
    recurse: true
  register: boot_server_found

- name: It has those of every image in use
  vars:
    boot_server_present: "{{ boot_server_found.files | map(attribute='path') | map('dirname') | map('basename') }}"
  block:
    - name: Those that it lacks are built
      tigon_image:
        netboot: "{{ boot_server_settings.images | difference(boot_server_present) }}"
      register: boot_server_built

    - name: Their folders exist
      ansible.builtin.file:
        path: /var/lib/tigon-boot/{{ item }}
        state: directory
        mode: "0755"
      loop: "{{ boot_server_built.files | map('dirname') | unique }}"

    # The root file system comes last, so an image that has it is whole.
    - name: They are copied
      ansible.builtin.copy:
        src: "{{ item.value }}"
        dest: /var/lib/tigon-boot/{{ item.key }}
        mode: "0644"
      loop: "{{ boot_server_built.files | dict2items }}"
      loop_control:
        label: "{{ item.key }}"
      diff: false

    - name: Those that no node can boot any more are gone
      ansible.builtin.file:
        path: /var/lib/tigon-boot/{{ item }}
        state: absent
      loop: "{{ boot_server_present | difference(boot_server_settings.images) }}"

- name: The boot service answers the declared nodes
  tigon_ensure:
    packages: >-
      {{ lookup('tigon_system', 'boot_server_packages')
         + (lookup('tigon_system', 'boot_server_tpm_packages') if boot_server_settings.admit == 'tpm' else []) }}
    files: "{{ lookup('ansible.builtin.template', 'files.yml.j2') | from_yaml }}"
    services:
      - {name: tigon-boot.socket, restart_on: [/etc/systemd/system/tigon-boot*]}
      - {name: tigon-admit.socket, restart_on: [/etc/systemd/system/tigon-admit*]}
      - name: tigon-dhcp
        restart_on: [/etc/tigon/boot/dnsmasq.conf, /etc/systemd/system/tigon-dhcp.service]
        reload_on: [/etc/tigon/boot/hosts]
