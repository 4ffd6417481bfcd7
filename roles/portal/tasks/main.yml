- name: The portal is served
  vars:
    portal_files:
      - {path: /etc/tigon/portal.json, content: "{{ portal_plan.settings | to_nice_json }}"}
      - {path: /etc/pam.d/tigon-portal, src: pam}
      - {path: /etc/pam.d/tigon-portal-account, src: pam-account}
      - {path: /etc/systemd/system/tigon-portal.service, src: portal.service}
      - {path: /etc/systemd/system/tigon-portal-gate.socket, src: gate.socket}
      - {path: /etc/systemd/system/tigon-portal-gate@.service, src: gate.service}
    portal_certified:
      - {path: /etc/tigon/portal/certificate.pem, content: "{{ portal_plan.certificate }}"}
      - {path: /etc/tigon/portal/key.pem, secret: portal_key, group: tigon-portal, mode: "0440"}
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'portal_packages') }}"
    groups: [{name: tigon-portal}]
    files: "{{ portal_files + (portal_certified if portal_plan.certificate else []) }}"
    prune: [/etc/tigon/portal/*]
    commands:
      - {name: portal-units, run: [systemctl, daemon-reload], after: [/etc/systemd/system/tigon-portal*]}
    services:
      - name: tigon-portal-gate.socket
      - name: tigon-portal
        restart_on:
          - /etc/tigon/portal.json
          - /etc/tigon/portal/*
          - /usr/local/lib/tigon/tigon.pyz
        ready: [openssl, s_client, -connect, "127.0.0.1:{{ portal_plan.settings.port }}"]
  when: portal_plan is not none

- name: No portal is served
  tigon_ensure:
    files: [{path: /etc/tigon/portal/key.pem, state: absent}]
    services:
      - {name: tigon-portal, state: stopped}
      - {name: tigon-portal-gate.socket, state: stopped}
  when: portal_plan is none
