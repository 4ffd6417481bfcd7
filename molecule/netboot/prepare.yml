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
