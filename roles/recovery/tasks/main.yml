- name: Daemons that end are started again, and mounts that fail at boot are tried again
  tigon_ensure:
    files:
      - {path: /etc/systemd/system/slurmctld.service.d/tigon-restart.conf, src: restart.conf}
      - {path: /etc/systemd/system/slurmdbd.service.d/tigon-restart.conf, src: restart.conf}
      - {path: /etc/systemd/system/slurmd.service.d/tigon-restart.conf, src: restart.conf}
      - {path: /etc/systemd/system/sackd.service.d/tigon-restart.conf, src: restart.conf}
      - {path: /etc/systemd/system/mariadb.service.d/tigon-restart.conf, src: restart.conf}
      - {path: /etc/systemd/system/chrony.service.d/tigon-restart.conf, src: restart.conf}
      - {path: /etc/systemd/system/sssd.service.d/tigon-restart.conf, src: restart.conf}
      - {path: /etc/systemd/system/tigon-mounts.service, src: tigon-mounts.service}
      # It is for the next boot. A run mounts them itself, and says why it could not.
      - path: /etc/systemd/system/multi-user.target.wants/tigon-mounts.service
        state: link
        target: /etc/systemd/system/tigon-mounts.service
    commands:
      - name: tigon-restart
        run: [systemctl, daemon-reload]
        after: [/etc/systemd/system/*.service.d/tigon-restart.conf]
