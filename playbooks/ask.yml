# Run by `tigon status` and `tigon cloud`.
- name: Check the inventory
  ansible.builtin.import_playbook: check.yml

- name: Ask the controllers
  hosts: controller
  gather_facts: false
  become: true
  tasks:
    - name: Each has answered, or has been given up on
      ansible.builtin.command:
        argv: "{{ ['sh', '-c', tigon_script, 'sh'] + tigon_command }}"
      vars:
        tigon_script: >-
          [ -x "/usr/local/bin/$1" ] || { echo it has not been set up >&2; exit 127; };
          PATH=/usr/local/bin:$PATH timeout -v {{ tigon_seconds | int }} "$@"
      register: tigon_answer
      changed_when: false
      failed_when: false
      ignore_unreachable: true

    - name: The answers are handed over
      ansible.builtin.copy:
        content: "{{ dict(groups.controller | zip(groups.controller | map('extract', hostvars, 'tigon_answer'))) | to_json }}"
        dest: "{{ tigon_answer_file }}"
        mode: "0600"
      run_once: true
      delegate_to: localhost
      become: false
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
