- name: A backup is taken
  run_once: true
  when: not ansible_check_mode
  block:
    # In this order, so that the database has every job that the state has.
    - name: The controller's state is copied
      tigon_backup:
        step: save_state
      delegate_to: "{{ lookup('tigon_plan', 'lead') }}"

    - name: The accounting is copied
      tigon_backup:
        step: save_accounting
      delegate_to: "{{ lookup('tigon_plan', 'database') }}"

    - name: Both are in one encrypted file with the secrets, and it reads back whole
      tigon_backup:
        step: write
        path: "{{ backup_folder }}"
      delegate_to: localhost
      become: false
      register: backup_written

    - name: The controller knows of it
      tigon_backup:
        step: note
      delegate_to: "{{ lookup('tigon_plan', 'lead') }}"

    - name: This is the backup. Keep a copy elsewhere
      ansible.builtin.debug:
        msg: "{{ backup_written.path }}"
