- name: Start the scenario's lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: The hosts are up
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tigon, lab, up, -i, "{{ molecule_scenario_directory }}/inventory"]
      changed_when: true
