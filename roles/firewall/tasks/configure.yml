- name: The host lets in only what its roles need
  tigon_ensure:
    files:
      - {path: /etc/systemd/system/nftables.service.d/tigon.conf, src: nftables.conf}
      - {path: /usr/local/libexec/tigon/check-firewall, src: check-firewall.sh, mode: "0755"}
      - path: /etc/tigon/firewall-hosts.nft
        content: "{{ firewall_hosts }}"
      - path: /etc/tigon/firewall.nft
        content: "{{ lookup('ansible.builtin.template', 'firewall.nft.j2') }}"
        validate: [nft, --check, --file, "%s"]
    services:
      - name: tigon-firewall
        state: "{{ 'stopped' if firewall_rules is none else 'started' }}"
        reload_on: [/etc/tigon/firewall.nft]
        in_effect: [/usr/local/libexec/tigon/check-firewall]
        mend: reload
