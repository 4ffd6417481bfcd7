- name: Check the inventory
  ansible.builtin.import_playbook: check.yml

- name: Plan the cluster
  hosts: all
  gather_facts: false
  become: true
  tags: [always]
  tasks:
    - name: The run goes to the right hosts
      tigon_plan:
        step: admit
      run_once: true

    - name: The hosts have answered
      tigon_facts:

    - name: The plan is made
      tigon_plan:
        step: plan
        replace_keys: "{{ tigon_replace_keys | default(false) }}"
      run_once: true
