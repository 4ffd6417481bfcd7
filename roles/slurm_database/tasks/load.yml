- name: The database has been looked into
  ansible.builtin.command:
    argv: [mariadb, -Ne, "SELECT 1 FROM information_schema.tables WHERE table_schema = 'slurm_acct_db' LIMIT 1"]
  register: slurm_database_tables
  changed_when: false

- name: An empty one is filled
  when: not ansible_check_mode and slurm_database_tables.stdout == ""
  block:
    - name: The dump is on the host
      ansible.builtin.copy:
        src: "{{ slurm_database_dump }}"
        dest: /var/lib/tigon/accounting.dump
        mode: "0600"

    - name: The dump is loaded
      ansible.builtin.script: load-dump.sh /var/lib/tigon/accounting.dump
      changed_when: true
