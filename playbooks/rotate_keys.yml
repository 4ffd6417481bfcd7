# Gives the cluster new keys while jobs run. If it is cut short, run it again.
- name: Check the inventory, ask the hosts, and plan
  ansible.builtin.import_playbook: plan.yml

- name: Every host accepts the new keys
  ansible.builtin.import_playbook: keys.yml
  vars: {tigon_keys: add}

- name: Every host uses them
  ansible.builtin.import_playbook: keys.yml
  vars: {tigon_keys: switch}

- name: No host accepts the former ones
  ansible.builtin.import_playbook: keys.yml
  vars: {tigon_keys: drop}

- name: Forget the former keys
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  tasks:
    - name: Only the new ones are kept beside the inventory
      tigon_plan:
        step: rotate
        keys: end
      run_once: true

- name: Have the next backup hold only the new keys
  hosts: "{{ lookup('tigon_plan', 'controller_hosts') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Backups
      ansible.builtin.import_role: {name: backup, tasks_from: schedule, rolespec_validate: false}
