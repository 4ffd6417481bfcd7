- name: Only root and the group tigon-proc see other users' processes
  tigon_ensure:
    groups:
      - {name: tigon-proc, members: ["{{ process_privacy_admin }}"], append: true}
    files:
      - {path: /usr/local/libexec/tigon/exempt-running, src: exempt-running.sh, mode: "0755"}
      - {path: /etc/systemd/system/tigon-hidepid.service, src: tigon-hidepid.service}
      - {path: /etc/dbus-1/system.d/tigon-processes.conf, src: processes.xml}
      - {path: /etc/systemd/system/systemd-logind.service.d/tigon-proc.conf, src: exempt.conf}
      - {path: /etc/systemd/system/polkit.service.d/tigon-proc.conf, src: exempt.conf}
      # Here and not with their units, so that no VM starts between the hiding and their exemption.
      - {path: /etc/systemd/system/tigon-vm-templates@.service.d/tigon-proc.conf, src: exempt.conf}
      - {path: /etc/systemd/system/tigon-vm-audit@.service.d/tigon-proc.conf, src: exempt.conf}
    commands:
      - name: tigon-proc
        run: [/usr/local/libexec/tigon/exempt-running]
        after: [/etc/dbus-1/system.d/tigon-processes.conf, /etc/systemd/system/*.service.d/tigon-proc.conf]
    services:
      - name: tigon-hidepid
        restart_on: [/etc/systemd/system/tigon-hidepid.service]
        in_effect:
          - sh
          - -c
          - findmnt --mountpoint /proc --options hidepid=invisible >/dev/null || ! echo users see the processes of others
