- name: The disk boots, and cloud-init names the machine
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'boot_packages') }}"
    files:
      - path: /etc/fstab
        content: LABEL=tigon-root / ext4 defaults 0 1
      - path: /boot/grub/early.cfg
        content: |
          search.fs_label tigon-root root
          set prefix=($root)/boot/grub
      - path: /boot/grub/grub.cfg
        content: |
          linux /vmlinuz root=LABEL=tigon-root ro quiet console=tty0 console=ttyS0,115200
          initrd /initrd.img
          boot
      - path: /etc/cloud/cloud.cfg.d/95-tigon.cfg
        content: |
          datasource_list: {{ tigon_image.datasources | to_json }}
          datasource: {{ tigon_image.metadata | default({}) | to_json }}
          ssh_genkeytypes: [ed25519]
          ssh_publish_hostkeys: {enabled: false}
          apt: {preserve_sources_list: true}
          system_info:
            network: {renderers: [networkd], activators: [networkd]}
      - {path: /usr/local/libexec/tigon/use-dhcp-mtu, src: use-dhcp-mtu.sh, mode: "0755"}
      - {path: /etc/systemd/system/tigon-mtu.service, src: tigon-mtu.service}
      - path: /etc/resolv.conf
        state: link
        target: ../run/systemd/resolve/stub-resolv.conf
    commands:
      - name: networkd
        run: [systemctl, enable, systemd-networkd, tigon-mtu]
        after: [/etc/cloud/cloud.cfg.d/95-tigon.cfg]

- name: A bought server whose user data never runs powers itself off
  tigon_ensure:
    files:
      - {path: /etc/systemd/system/tigon-deadline.service, src: tigon-deadline.service}
      - {path: /etc/systemd/system/tigon-deadline.timer, src: tigon-deadline.timer}
    commands:
      - name: tigon-deadline
        run: [systemctl, enable, tigon-deadline.timer]
        after: [/etc/systemd/system/tigon-deadline.timer]
  when: tigon_image.bought | default(false)
