- name: State that shares a disk with users has space of its own
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'state_reserve_packages') }}"
    files:
      - {path: /usr/local/libexec/tigon/state-reserve, src: state-reserve.sh, mode: "0755"}
      - path: /etc/tigon/state-reserve.json
        content: "{{ state_reserve_folders | combine({'log_mib': state_reserve_log_mib}) | to_nice_json }}"
      - {path: /etc/systemd/system/tigon-reserve.service, src: tigon-reserve.service}
      - {path: /etc/systemd/system/tigon-reserve.timer, src: tigon-reserve.timer}
    commands:
      - name: state-reserve
        run: >-
          {{ ['/usr/local/libexec/tigon/state-reserve', 'move'] + state_reserve_folders.state
             + ['--'] + state_reserve_folders.writable }}
        after: [/etc/tigon/state-reserve.json]
      - name: state-reserve-log
        run: [/usr/local/libexec/tigon/state-reserve, grow, "{{ state_reserve_log_mib }}"]
        after: [/etc/tigon/state-reserve.json]
    services:
      - name: tigon-reserve.timer
