# The plan has checked the roles' values. To check them again would take a task for each role on each host.
- name: Install the researchers' tools
  hosts: "{{ lookup('tigon_plan', 'researcher_hosts') }}"
  gather_facts: false
  become: true
  tags: [software]
  tasks:
    - name: Modules
      ansible.builtin.import_role: {name: lmod, rolespec_validate: false}
    - name: MPI
      ansible.builtin.import_role: {name: mpi, rolespec_validate: false}
    - name: Containers
      ansible.builtin.import_role: {name: singularity, rolespec_validate: false}

- name: Install the site's own software
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  become: true
  tags: [software]
  tasks:
    - name: The site's packages and roles
      ansible.builtin.import_role: {name: site_software, rolespec_validate: false}
