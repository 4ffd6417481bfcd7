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

    - name: Each OpenStack's security group lets in the hosts and the other clouds
      tigon_os_network:
        cloud: "{{ item.cloud }}"
        owner: "{{ item.owner }}"
        groups: "{{ item.groups }}"
      loop: "{{ lookup('tigon_plan', 'cloud_builds') if tigon_exclusive | default(true) else [] }}"
      loop_control:
        label: "{{ item.cloud }}"
      run_once: true
      tags: [cloud]
