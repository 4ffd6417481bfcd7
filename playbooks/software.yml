- name: Install the researchers' tools
  hosts: "{{ lookup('tigon_plan', 'researcher_hosts') }}"
  gather_facts: false
  become: true
  tags: [software]
  roles:
    - lmod
    - mpi
    - singularity

- name: Install the site's own software
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  become: true
  tags: [software]
  roles:
    - site_software
