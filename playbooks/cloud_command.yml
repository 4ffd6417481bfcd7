# Run by `tigon cloud`.
- name: Check the inventory
  ansible.builtin.import_playbook: check.yml

- name: Ask the controller about its cloud nodes
  hosts: controller
  gather_facts: false
  become: true
  tasks:
    - name: The controller has answered
      ansible.builtin.command:
        argv: "{{ ['sh', '-c', tigon_script, 'sh'] + tigon_arguments }}"
      vars:
        tigon_script: >-
          [ -x /usr/local/bin/tigon-cloud ] && exec /usr/local/bin/tigon-cloud "$@";
          echo This cluster has no cloud nodes. Declare a cloud pool, and run site.yml. >&2; exit 1
      register: tigon_answer
      changed_when: false
      failed_when: tigon_answer.rc is not defined

    - name: The answer is handed over
      ansible.builtin.copy:
        content: "{{ tigon_answer | to_json }}"
        dest: "{{ tigon_answer_file }}"
        mode: "0600"
      delegate_to: localhost
      become: false
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
