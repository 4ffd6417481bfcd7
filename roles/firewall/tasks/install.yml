- name: The firewall is installed
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'firewall_packages') }}"
    files:
      - {path: /etc/systemd/system/tigon-firewall.service, src: tigon-firewall.service}
      - {path: /etc/systemd/system/nftables.service.d/tigon.conf, src: nftables.conf}
      - {path: /usr/local/libexec/tigon/check-firewall, src: check-firewall.sh, mode: "0755"}
