- name: A node that has booted over the network asks to join
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'boot_client_packages') }}"
    files:
      - {path: /usr/local/libexec/tigon/knock, src: knock.sh, mode: "0755"}
      - {path: /etc/systemd/system/tigon-knock.service, src: tigon-knock.service}
      - path: /etc/systemd/system/multi-user.target.wants/tigon-knock.service
        state: link
        target: ../tigon-knock.service
