- name: Install what is the same on every controller
  ansible.builtin.import_tasks: install.yml

- name: The controller gives the accounting daemon time to start first
  tigon_ensure:
    files:
      - {path: /usr/local/libexec/tigon/await-database, src: await-database.sh, mode: "0755"}
      - {path: /etc/systemd/system/slurmctld.service.d/tigon-database.conf, src: await-database.conf}
    commands:
      - name: tigon-database
        run: [systemctl, daemon-reload]
        after: [/etc/systemd/system/slurmctld.service.d/tigon-database.conf]

- name: The controller has the backup's jobs
  tigon_backup:
    step: put_state
  when: inventory_hostname == slurm_controller_lead and lookup('tigon_plan', 'restoring')

- name: The controller runs with the plan's configuration
  tigon_slurm:
    step: apply
  when: inventory_hostname == slurm_controller_lead

- name: Bring the other controller along
  ansible.builtin.import_tasks: follow.yml

- name: QOS, accounts, users and reservations are as declared
  tigon_accounting:
    policy: "{{ slurm_controller_policy }}"
  when: inventory_hostname == slurm_controller_lead

- name: Accounts follow the directory's groups
  vars:
    slurm_controller_minutes: "{{ slurm_controller_directory.sync_every if slurm_controller_directory else 5 }}"
  tigon_ensure:
    files:
      - path: /etc/systemd/system/tigon-members.service
        content: |
          [Unit]
          Description=Give Slurm's accounts the members of their groups
          [Service]
          Type=oneshot
          ExecCondition=/usr/local/bin/tigon-cluster active
          ExecStart=/usr/local/lib/tigon/run tigon.slurm.policy
      - path: /etc/systemd/system/tigon-members.timer
        content: |
          [Timer]
          OnActiveSec={{ slurm_controller_minutes }}min
          OnUnitInactiveSec={{ slurm_controller_minutes }}min
          AccuracySec=1
          [Install]
          WantedBy=timers.target
    services:
      - name: tigon-members.timer
        state: "{{ 'started' if slurm_controller_directory else 'stopped' }}"
        restart_on: [/etc/systemd/system/tigon-members.*]

- name: Accounts are held to their allocations
  tigon_ensure:
    files:
      - path: /etc/systemd/system/tigon-allocations.service
        src: tigon-allocations.service
      - path: /etc/systemd/system/tigon-allocations.timer
        src: tigon-allocations.timer
    services:
      - name: tigon-allocations.timer
        state: "{{ 'started' if slurm_controller_policy.has_allocations else 'stopped' }}"
        restart_on: [/etc/systemd/system/tigon-allocations.*]
