- name: Each pool's kit is made
  ansible.builtin.include_tasks: kit.yml
  loop: "{{ operations_plan.settings.pools | list }}"
  loop_control:
    loop_var: tigon_kit
  when: inventory_hostname == ansible_play_hosts[0]

- name: The lab has the tree that stands in for the image
  tigon_image:
    disk: false
  run_once: true
  when: operations_plan.in_lab and operations_plan.settings.pools | length > 0

- name: The controller has the command tigon-cluster
  tigon_ensure:
    packages: >-
      {{ lookup('tigon_system', 'operations_packages')
         + (lookup('tigon_system', 'operations_metrics_packages') if operations_plan.metrics_port else []) }}
    files: "{{ lookup('ansible.builtin.template', 'files.yml.j2') | from_yaml }}"
    commands:
      - name: tigon-cluster-units
        run: [systemctl, daemon-reload]
        after:
          - /etc/systemd/system/tigon-roll.service
          - /etc/systemd/system/slurmctld.service.d/tigon-door.conf

- name: It has the cluster's settings, and the kits
  vars:
    operations_own:
      pools: "{{ lookup('tigon_plan', 'kit_needs') }}"
      proof_scripts: "{{ lookup('ansible.builtin.template', role_path ~ '/../proof/templates/scripts.yml.j2') | from_yaml }}"
      witnesses: "{{ operations_witnesses }}"
    operations_file:
      path: /etc/tigon/cluster.json
      content: "{{ operations_plan.settings | combine(operations_own, recursive=true) | to_nice_json }}"
  tigon_ensure:
    files: "{{ operations_plan.kits + [operations_file] }}"
    prune: [/etc/tigon/cloud/kits/*]

- name: Prometheus can ask it about the cluster
  tigon_ensure:
    files:
      - {path: /etc/systemd/system/tigon-metrics@.service, src: tigon-metrics@.service}
      - path: /etc/systemd/system/tigon-metrics.socket
        content: |
          [Socket]
          ListenStream={{ operations_address }}:{{ operations_plan.metrics_port or 1 }}
          FreeBind=yes
          Accept=yes
          MaxConnections=16
          TriggerLimitBurst=0
          [Install]
          WantedBy=sockets.target
    services:
      - name: tigon-metrics.socket
        state: "{{ 'started' if operations_plan.metrics_port else 'stopped' }}"
        restart_on: [/etc/systemd/system/tigon-metrics*]
