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
    - directory
    - ssh_access

- name: Serve the shared file systems
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tags: [storage]
  tasks:
    # Whatever the run's limit, or a new node could not mount them.
    - name: Run the server's role
      ansible.builtin.import_role:
        name: nfs_server
      run_once: true
      delegate_to: "{{ lookup('tigon_plan', 'storage') }}"
      when: lookup('tigon_plan', 'exports') | length > 0

- name: Mount the shared file systems
  hosts: "{{ lookup('tigon_plan', 'sharing_hosts') }}"
  gather_facts: false
  become: true
  tags: [storage]
  roles:
    - filesystems
