- name: The timer's settings are known
  tigon_backup:
    step: schedule
  register: backup_schedule

- name: The controller takes backups by itself
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'backup_packages') }}"
    files:
      - {path: /etc/tigon/backup/stored.json, secret: backup_stored, mode: "0600"}
      - path: /etc/tigon/backup/settings.json
        content: "{{ backup_schedule.settings | to_nice_json }}"
      - {path: /usr/local/sbin/tigon-backup, src: tigon-backup.sh, mode: "0755"}
      - {path: /etc/systemd/system/tigon-backup.service, src: tigon-backup.service}
      - {path: /etc/systemd/system/tigon-backup.timer, src: tigon-backup.timer}
      - {path: /etc/systemd/system/slurmctld.service.d/tigon-restore.conf, src: restore.conf}
    commands:
      - name: tigon-backup-units
        run: [systemctl, daemon-reload]
        after:
          - /etc/systemd/system/tigon-backup.service
          - /etc/systemd/system/slurmctld.service.d/tigon-restore.conf
    services:
      - name: tigon-backup.timer
        restart_on: [/etc/systemd/system/tigon-backup.timer]
