- name: Undo the edits of an earlier test
  hosts: localhost
  gather_facts: false
  tasks:
    - name: The inventory is the one that the cluster begins with
      ansible.builtin.copy:
        src: "{{ molecule_scenario_directory }}/start/"
        dest: "{{ molecule_scenario_directory }}/inventory"
        mode: preserve

- name: Start the lab
  ansible.builtin.import_playbook: create.yml
