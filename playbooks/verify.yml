- name: Check the inventory, ask the hosts, and plan
  ansible.builtin.import_playbook: plan.yml
  vars:
    tigon_exclusive: false

- name: Prove that the cluster works
  hosts: "{{ lookup('tigon_plan', 'login_hosts') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Run the proof jobs from one login node
      ansible.builtin.import_role:
        name: proof
      run_once: true
