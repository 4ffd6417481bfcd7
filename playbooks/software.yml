# The plan has checked the roles' values. To check them again would take a task for each role on each host.
- name: Give the controller the images for VM jobs
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tags: [software, vm]
  tasks:
    # Whatever the run's limit, or a new hypervisor could not fetch them.
    - name: Images
      ansible.builtin.import_role: {name: vm_images, rolespec_validate: false}
      run_once: true
      delegate_to: "{{ lookup('tigon_plan', 'lead') }}"
      when: lookup('tigon_plan', 'vm_depot') is not none

    - name: Images on the other controller
      ansible.builtin.import_role: {name: vm_images, rolespec_validate: false}
      run_once: true
      delegate_to: "{{ (lookup('tigon_plan', 'other_controllers') + ['localhost']) | first }}"
      when: lookup('tigon_plan', 'vm_depot') is not none and lookup('tigon_plan', 'other_controllers') | length > 0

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
    - name: VM jobs
      when: lookup('tigon_plan', 'vm_settings') is not none
      tags: [vm]
      block:
        - name: Their options
          ansible.builtin.import_role: {name: vm_options, rolespec_validate: false}
        - name: Their command
          ansible.builtin.import_role: {name: vm_jobs, rolespec_validate: false}
        - name: The hypervisor
          ansible.builtin.import_role: {name: hypervisor, rolespec_validate: false}
          when: lookup('tigon_plan', 'hypervisor') is not none
        # Until a hypervisor has been told of a new image, its jobs ask for the former.
        - name: The controllers' former images
          ansible.builtin.import_role: {name: vm_images, tasks_from: prune, rolespec_validate: false}
          run_once: true
          when: lookup('tigon_plan', 'vm_depot').hypervisors | difference(ansible_play_hosts) | length == 0
    - name: OpenStack's own servers
      ansible.builtin.import_role: {name: nova_compute, rolespec_validate: false}
      when: lookup('tigon_plan', 'nova') is not none or lookup('tigon_plan', 'has_nova')
      tags: [vm]

- name: Install the site's own software
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  become: true
  tags: [software]
  tasks:
    - name: The site's packages and roles
      ansible.builtin.import_role: {name: site_software, rolespec_validate: false}
