- name: Users come from the directory
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'directory_packages') }}"
    files:
      - path: /etc/sssd/sssd.conf
        content: "{{ lookup('ansible.builtin.template', 'sssd.conf.j2') }}"
        mode: "0600"
      - path: /etc/sssd/tigon-ca.pem
        content: "{{ directory_certificate }}"
      - path: /etc/pam.d/tigon-locks
        src: pam-locks
      - path: /etc/pam.d/tigon-directory
        src: pam-directory
      - path: /usr/local/libexec/tigon/make-homes
        content: "{{ lookup('ansible.builtin.template', 'make-homes.sh.j2') }}"
        mode: "0755"
      - path: /etc/systemd/system/tigon-homes.service
        content: |
          [Unit]
          Description=Make home folders for the directory's users
          RequiresMountsFor={{ directory_settings.home }}
          [Service]
          Type=oneshot
          ExecStart=/usr/local/libexec/tigon/make-homes
      - path: /etc/systemd/system/tigon-homes.timer
        content: |
          [Timer]
          OnActiveSec=5
          OnUnitInactiveSec={{ directory_settings.sync_every }}min
          AccuracySec=1
          [Install]
          WantedBy=timers.target
    services:
      - name: tigon-leave-directory
        state: stopped
      - name: sssd
        restart_on: [/etc/sssd/sssd.conf, /etc/sssd/tigon-ca.pem, /etc/sssd/conf.d/tigon-*]
      - name: tigon-homes.timer
        state: "{{ 'started' if directory_makes_homes else 'stopped' }}"
        restart_on: [/etc/systemd/system/tigon-homes.timer]
  when: directory_settings is not none

- name: No user comes from a directory
  tigon_ensure:
    files:
      - path: /etc/pam.d/tigon-directory
        content: "# Written by Tigon. The cluster has no directory.\n"
      - path: /usr/local/libexec/tigon/leave-directory
        src: leave-directory.sh
        mode: "0755"
      - path: /etc/systemd/system/tigon-leave-directory.service
        src: tigon-leave-directory.service
    services:
      - name: tigon-leave-directory
        restart_on: [/usr/local/libexec/tigon/leave-directory]
  when: directory_settings is none
