- name: Check the inventory
  ansible.builtin.import_playbook: check.yml

- name: Reach the controller
  hosts: all
  gather_facts: false
  become: true
  run_once: true
  tags: [always]
  tasks:
    - name: The run goes to the right hosts
      tigon_plan:
        step: admit
        only_changed: "{{ tigon_only_changed | default(false) }}"

    - name: No other run is changing the cluster
      tigon_slurm:
        step: open
        exclusive: "{{ tigon_exclusive | default(true) }}"
      delegate_to: "{{ groups.controller[0] }}"

- name: Plan the cluster
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  become: true
  tags: [always]
  tasks:
    - name: The hosts have answered
      tigon_facts:

    - name: The plan is made
      tigon_plan:
        step: plan
        replace_keys: "{{ tigon_replace_keys | default(false) }}"
      run_once: true
