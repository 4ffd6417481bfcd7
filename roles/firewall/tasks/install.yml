- name: The firewall is installed
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'firewall_packages') }}"
    files:
      - {path: /etc/systemd/system/tigon-firewall.service, src: tigon-firewall.service}
