# The controller does the work, and goes on when this stops watching.
- name: Move nodes to another image
  hosts: controller
  gather_facts: false
  become: true
  vars:
    tigon_size: "{{ tigon_at_once | default('10%') | string | trim }}"
  tasks:
    - name: The run says how many nodes may be away at once
      ansible.builtin.assert:
        that: tigon_size is match('[1-9][0-9]{0,5}%?$')
        fail_msg: tigon_at_once is a number of nodes, or a share such as 10%.
        quiet: true
      run_once: true

    - name: The nodes are moved
      when: not ansible_check_mode
      run_once: true
      block:
        - name: The change has ended, or has been watched for long enough
          ansible.builtin.command: >-
            tigon-cluster roll --at-once={{ tigon_size }} --seconds={{ tigon_watch_seconds | default(3600) | int }}
            {{ '--back' if tigon_back | default(false) else '' }}
          delegate_to: "{{ lookup('tigon_plan', 'lead') }}"
          register: tigon_rolled
          changed_when: tigon_rolled.rc == 0 and (tigon_rolled.stdout | from_json).changed

        - name: This is how it stands
          ansible.builtin.debug:
            msg: "{{ (tigon_rolled.stdout | from_json).report }}"
          failed_when: (tigon_rolled.stdout | from_json).state == 'stopped'
