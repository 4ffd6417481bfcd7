- name: Make the secret that Ceph and the inventory share
  hosts: localhost
  gather_facts: false
  tasks:
    - name: There is a key, in Ceph's form
      ansible.builtin.shell: |
        set -o pipefail; umask 077
        { printf '\001\0\0\0\0\0\0\0\0\0\020\0'; od -An -N8 -tx8 /dev/urandom | cut -c2- | tr -d '\n'; } | base64 >ceph.secret
      args:
        chdir: "{{ molecule_scenario_directory }}"
        creates: ceph.secret
        executable: bash

- name: Start the lab
  ansible.builtin.import_playbook: ../create.yml
