- name: Pilots are submitted while the outside pool has work
  tigon_ensure:
    files:
      - {path: /etc/tigon/pilots.json, content: "{{ pilots_plan.settings | to_nice_json }}"}
      - {path: /etc/tigon/pilot-token, secret: pilot_token, owner: "{{ pilots_plan.user }}", mode: "0400"}
      - path: /etc/systemd/system/tigon-pilots.service
        content: |
          [Unit]
          Description=Lend idle nodes to an outside HTCondor pool
          StartLimitIntervalSec=0
          [Service]
          Type=oneshot
          User={{ pilots_plan.user }}
          WorkingDirectory=~
          ExecStart=/usr/local/lib/tigon/run tigon.pilots.submit
          TimeoutStartSec=10min
      - path: /etc/systemd/system/tigon-pilots.timer
        content: |
          [Timer]
          OnActiveSec=1
          OnUnitInactiveSec={{ pilots_plan.settings.every }}
          AccuracySec=1
          [Install]
          WantedBy=timers.target
    services:
      - name: tigon-pilots.timer
        restart_on: [/etc/systemd/system/tigon-pilots.*]
  when: pilots_plan is not none and inventory_hostname == pilots_plan.host

- name: No pilots are submitted from here
  tigon_ensure:
    files: [{path: /etc/tigon/pilot-token, state: absent}]
    services: [{name: tigon-pilots.timer, state: stopped}]
  when: pilots_plan is none or inventory_hostname != pilots_plan.host
