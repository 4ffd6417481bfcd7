- name: Start the scenario's lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: The hosts are up, and no playbook has run on them
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, labs, "{{ molecule_scenario_directory }}"]
        chdir: "{{ playbook_dir }}/../tests/shared"
      changed_when: true
