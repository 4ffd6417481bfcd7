- name: The service that finds nodes for real-time jobs is installed
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'realtime_packages') }}"
    files: "{{ lookup('ansible.builtin.template', 'files.yml.j2') | from_yaml }}"
    commands:
      - name: tigon-realtime-code
        run:
          - sh
          - -ec
          - systemd-tmpfiles --create /etc/tmpfiles.d/tigon-realtime.conf; systemctl daemon-reload; systemctl try-restart tigon-realtime
        after: [/usr/local/lib/tigon/tigon.pyz, /etc/tigon/realtime.json, /etc/systemd/system/tigon-realtime.*]
    services:
      - {name: tigon-realtime.path, restart_on: [/etc/systemd/system/tigon-realtime.path]}
      - {name: tigon-realtime.timer, restart_on: [/etc/systemd/system/tigon-realtime.timer]}
  when: realtime_rule is not none

# Slurm's triggers still resume whatever is paused.
- name: Without real-time jobs, it does not run
  tigon_ensure:
    files: [{path: /etc/tigon/realtime.json, state: absent}]
    services:
      - {name: tigon-realtime.path, state: stopped}
      - {name: tigon-realtime.timer, state: stopped}
      - {name: tigon-realtime, state: stopped}
  when: realtime_rule is none
