# Saves the secrets, Slurm's state and the accounting in one encrypted file on the control host, while jobs run.
- name: Reach the controller
  ansible.builtin.import_playbook: reach.yml
  vars:
    tigon_exclusive: false

- name: Take a backup
  hosts: controller
  gather_facts: false
  become: true
  tasks:
    - name: Its keys
      ansible.builtin.import_role: {name: backup, tasks_from: recipients}
    - name: The backup
      ansible.builtin.import_role: {name: backup}
