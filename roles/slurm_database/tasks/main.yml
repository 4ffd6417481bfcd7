- name: MariaDB runs
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'slurm_database_packages') }}"
    files:
      - path: "{{ lookup('tigon_system', 'slurm_database_settings') }}"
        content: "{{ lookup('ansible.builtin.template', 'mariadb.cnf.j2') }}"
    services:
      - name: mariadb
        reload_on: ["{{ lookup('tigon_system', 'slurm_database_settings') }}"]
        # slurmdbd ends first, so that no transaction is cut. slurmctld keeps the records until it is back.
        reload: [sh, -c, "systemctl stop slurmdbd; systemctl restart mariadb"]
        ready: [mariadb-admin, ping]

- name: The history of the former cluster is loaded
  ansible.builtin.include_tasks: load.yml
  when: slurm_database_dump | length > 0

- name: The accounting daemon runs
  tigon_ensure:
    files:
      - path: /etc/tigon/grants.sql
        src: grants.sql
      - path: /etc/slurm/slurmdbd.conf
        content: "{{ lookup('ansible.builtin.template', 'slurmdbd.conf.j2') }}"
        owner: slurm
        group: slurm
        mode: "0600"
      - path: /etc/systemd/system/slurmdbd.service.d/tigon.conf
        content: |
          [Unit]
          After=mariadb.service
          Wants=mariadb.service
    commands:
      - name: grants
        run: [mariadb, --execute, source /etc/tigon/grants.sql]
        after: [/etc/tigon/grants.sql]
    services:
      - name: slurmdbd
        restart_on: [/etc/slurm/slurmdbd.conf, /etc/slurm/slurm.jwks, "{{ lookup('tigon_system', 'slurm_database_settings') }}"]
        ready: [bash, -c, ": </dev/tcp/{{ slurm_database_address }}/6819"]

- name: The last job that it has is known, so that no id is given twice
  tigon_backup:
    step: count
  when: lookup('tigon_plan', 'restoring')
