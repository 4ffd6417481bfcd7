# One step of rotate_keys.yml.
- name: "Give out the keys: {{ tigon_keys | default('') }}"
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: The step is planned
      tigon_plan:
        step: rotate
        keys: "{{ tigon_keys }}"
        without: "{{ tigon_without | default([]) }}"
      run_once: true

    - name: Secrets
      ansible.builtin.import_role: {name: secrets, rolespec_validate: false}
    - name: Logins
      ansible.builtin.import_role: {name: ssh_access, rolespec_validate: false}

- name: Have the daemons take them up
  ansible.builtin.import_playbook: slurm.yml

- name: See that no host is left behind
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Every host has taken this step
      vars:
        tigon_lost: "{{ ansible_play_hosts_all | difference(ansible_play_hosts) | intersect(lookup('tigon_plan', 'answered')) }}"
      ansible.builtin.assert:
        that: tigon_lost | length == 0
        fail_msg: "{{ tigon_lost | join(', ') }} failed above. The cluster works as it is. Mend that, and run this again."
        quiet: true
      run_once: true
