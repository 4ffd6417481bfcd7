- name: Stop if a first firewall would cut off a service
  ansible.builtin.import_playbook: listeners.yml

- name: Open the servers to the cluster's hosts
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  become: true
  tags: [hosts]
  tasks:
    # Whatever the run's limit, or a new node could not reach them.
    - name: Their firewalls, and the time server
      ansible.builtin.import_role: {name: admit_hosts, rolespec_validate: false}

# The plan has checked the roles' values. To check them again would take a task for each role on each host.
- name: Prepare every host
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  become: true
  tags: [hosts]
  tasks:
    - name: Tigon's programs
      ansible.builtin.import_role: {name: tigon_code, rolespec_validate: false}
    - name: Names
      ansible.builtin.import_role: {name: hostnames, rolespec_validate: false}
    - name: The firewall
      ansible.builtin.import_role: {name: firewall, rolespec_validate: false}
    - name: A server's volume
      ansible.builtin.import_role: {name: state_volume, rolespec_validate: false}
    - name: Space for the scheduler's state
      ansible.builtin.import_role: {name: state_reserve, rolespec_validate: false}
      when: lookup('tigon_plan', 'state_reserve') is not none
    - name: Recovery
      ansible.builtin.import_role: {name: recovery, rolespec_validate: false}
    - name: Time
      ansible.builtin.import_role: {name: clock, rolespec_validate: false}
    - name: Users
      ansible.builtin.import_role: {name: users, rolespec_validate: false}
    - name: Private processes
      ansible.builtin.import_role: {name: process_privacy, rolespec_validate: false}
      when: lookup('tigon_plan', 'is_login') or lookup('tigon_plan', 'is_compute')
    - name: Secrets
      ansible.builtin.import_role: {name: secrets, rolespec_validate: false}
    - name: Users from LDAP
      ansible.builtin.import_role: {name: directory, rolespec_validate: false}
    - name: Logins
      ansible.builtin.import_role: {name: ssh_access, rolespec_validate: false}
    - name: The node exporter
      ansible.builtin.import_role: {name: node_exporter, rolespec_validate: false}
      when: lookup('tigon_plan', 'exporter_port') is not none

- name: Serve the shared file systems
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tags: [storage]
  tasks:
    # Whatever the run's limit, or a new node could not mount them.
    - name: Run the server's role
      ansible.builtin.import_role: {name: nfs_server, rolespec_validate: false}
      run_once: true
      delegate_to: "{{ lookup('tigon_plan', 'storage') }}"
      when: lookup('tigon_plan', 'exports') | length > 0

- name: Mount the shared file systems
  hosts: "{{ lookup('tigon_plan', 'sharing_hosts') }}"
  gather_facts: false
  become: true
  tags: [storage]
  tasks:
    - name: Mounts and folders
      ansible.builtin.import_role: {name: filesystems, rolespec_validate: false}
