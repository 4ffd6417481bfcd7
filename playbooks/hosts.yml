- name: Prepare every host
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  become: true
  tags: [hosts]
  roles:
    - hostnames
    - clock
    - users
    - secrets
    - ssh_access

- name: Serve the shared file systems
  hosts: "{{ lookup('tigon_plan', 'storage_hosts') }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tags: [storage]
  roles:
    - nfs_server

- name: Mount the shared file systems
  hosts: "{{ lookup('tigon_plan', 'sharing_hosts') }}"
  gather_facts: false
  become: true
  tags: [storage]
  roles:
    - filesystems
