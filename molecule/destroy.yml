- name: Remove the scenario's lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: The hosts are gone
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tigon, lab, down, -i, "{{ playbook_dir }}/inventory"]
      changed_when: true
