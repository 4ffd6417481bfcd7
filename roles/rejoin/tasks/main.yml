- name: The node reports back to a controller that has forgotten it
  tigon_ensure:
    files:
      - {path: /usr/local/libexec/tigon/rejoin, src: rejoin.sh, mode: "0755"}
      - {path: /usr/local/libexec/tigon/finish-job, src: finish_job.py, mode: "0755"}
      - path: /etc/systemd/system/tigon-rejoin.service
        content: |
          [Unit]
          Description=Register again if slurmctld was killed before it saved that this node is up
          [Service]
          ExecStart=/usr/local/libexec/tigon/rejoin {{ rejoin_node }}
          Restart=on-failure
          RestartSec=5
          [Install]
          WantedBy=multi-user.target
    services:
      - name: tigon-rejoin
  when: rejoin_wanted
