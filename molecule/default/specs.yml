- name: Plan
  ansible.builtin.import_playbook: ../../playbooks/plan.yml

- name: Check the plan against each role's argument specs
  hosts: mgmt,rc1
  gather_facts: false
  tasks:
    - name: Only the checks run, since they alone are tagged always
      ansible.builtin.include_role:
        name: "{{ item }}"
      loop: "{{ specs_roles }}"
      tags: [always]
