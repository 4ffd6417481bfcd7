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

- name: Ask the hosts, and plan
  ansible.builtin.import_playbook: ../../playbooks/plan.yml

- name: Start the site's Ceph, which is none of Tigon's work
  hosts: mgmt
  gather_facts: false
  become: true
  tasks:
    - name: Its daemons are installed
      tigon_ensure:
        packages: [ceph-mon, ceph-osd, ceph-mds]
        files:
          - {path: /root/ceph.secret, secret: filesystem_data, mode: "0600"}
          - {path: /root/ceph.sh, src: "{{ playbook_dir }}/ceph.sh"}

    - name: They serve a file system
      ansible.builtin.command: bash /root/ceph.sh 10.213.0.2
      args:
        creates: /root/ceph.done
