- name: The node looks after itself
  vars:
    market_node_files:
      - {path: /etc/tigon/market.json, content: "{{ market_node_settings | to_json }}"}
      - {path: /etc/systemd/system/tigon-market.service, src: tigon-market.service}
      - path: /etc/systemd/logind.conf.d/tigon-market.conf
        content: |
          # Written by Tigon. Google cuts the power 30 s after it has pressed the button.
          [Login]
          InhibitDelayMaxSec=25
      - path: /usr/local/libexec/tigon/market-node
        mode: "0755"
        content: |
          #!/bin/sh
          exec /usr/local/lib/tigon/run tigon.spot.agent "$@"
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'market_node_data_packages') if market_node_settings.data else [] }}"
    files: "{{ market_node_files }}"
    commands:
      - name: tigon-market-logind
        run: [systemctl, try-reload-or-restart, systemd-logind]
        after: [/etc/systemd/logind.conf.d/tigon-market.conf]
    services:
      - name: tigon-market
        restart_on: [/etc/tigon/market.json, /usr/local/lib/tigon/tigon.pyz]
  when: market_node_settings is not none
