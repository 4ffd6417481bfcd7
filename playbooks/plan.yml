- name: Check the inventory, and reach the controller
  ansible.builtin.import_playbook: reach.yml

- name: Plan the cluster
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  become: true
  tags: [always]
  tasks:
    - name: The hosts have answered
      tigon_facts:

    - name: Backups have someone who can open them
      ansible.builtin.import_role: {name: backup, tasks_from: recipients, rolespec_validate: false}

    - name: The plan is made
      tigon_plan:
        step: plan
        replace_keys: "{{ tigon_replace_keys | default(false) }}"
      run_once: true
