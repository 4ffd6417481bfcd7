- name: The clock follows the controller's
  vars:
    clock_unit: "/etc/systemd/system/{{ lookup('tigon_system', 'clock_service') }}.service.d/tigon.conf"
  tigon_ensure:
    files:
      - path: "{{ lookup('tigon_system', 'clock_config') }}"
        content: "{{ lookup('ansible.builtin.template', 'chrony.conf.j2') }}"
      - path: "{{ clock_unit }}"
        state: "{{ 'file' if clock_read_only else 'absent' }}"
        content: |
          [Unit]
          ConditionCapability=
          [Service]
          ExecStart=
          ExecStart=!/usr/sbin/chronyd $DAEMON_OPTS -x
    services:
      - name: "{{ lookup('tigon_system', 'clock_service') }}"
        restart_on: ["{{ lookup('tigon_system', 'clock_config') }}", "{{ clock_unit }}"]
