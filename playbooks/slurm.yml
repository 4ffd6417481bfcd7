# The plan has checked the roles' values. To check them again would take a task for each role on each host.
- name: Install Slurm
  hosts: "{{ lookup('tigon_plan', 'slurm_hosts') }}"
  gather_facts: false
  become: true
  tags: [slurm]
  tasks:
    - name: Slurm's commands
      ansible.builtin.import_role: {name: slurm, rolespec_validate: false}

    - name: Cloud nodes' names
      ansible.builtin.import_role: {name: cloud_names, rolespec_validate: false}

    - name: The controller and its database are still in the run
      vars:
        tigon_lost: "{{ ansible_play_hosts_all | difference(ansible_play_hosts) | intersect(lookup('tigon_plan', 'vital')) }}"
      ansible.builtin.assert:
        that: tigon_lost | length == 0
        fail_msg: "{{ tigon_lost | join(' and ') }} failed above, or did not answer. Slurm's daemons are left as they are."
        quiet: true
      run_once: true

- name: Set up accounting
  hosts: "{{ lookup('tigon_plan', 'database_hosts') }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tags: [slurm]
  tasks:
    - name: Accounting
      ansible.builtin.import_role: {name: slurm_database, rolespec_validate: false}

- name: Set up the controller
  hosts: "{{ lookup('tigon_plan', 'controller_hosts') }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tags: [slurm]
  tasks:
    - name: What cloud nodes need
      ansible.builtin.import_role: {name: cloud_nodes, rolespec_validate: false}
    - name: The controller
      ansible.builtin.import_role: {name: slurm_controller, rolespec_validate: false}
    - name: The parallel shell
      ansible.builtin.import_role: {name: parallel_shell, rolespec_validate: false}

- name: Set up the compute nodes
  hosts: "{{ lookup('tigon_plan', 'compute_hosts') }}"
  gather_facts: false
  become: true
  tags: [slurm]
  tasks:
    - name: The controller knows these nodes, although it is outside the run's limit
      tigon_slurm:
        step: apply
      run_once: true
      delegate_to: "{{ groups.controller[0] }}"
      when: not lookup('tigon_plan', 'controller_in_run')

    - name: The node daemon
      ansible.builtin.import_role: {name: slurm_node, rolespec_validate: false}

    - name: Slurm has accepted the nodes
      tigon_slurm:
        step: confirm
        hosts: "{{ ansible_play_hosts }}"
        seconds: 180
      run_once: true
      delegate_to: "{{ groups.controller[0] }}"

- name: Set up the login nodes
  hosts: "{{ lookup('tigon_plan', 'login_hosts') }}"
  gather_facts: false
  become: true
  tags: [slurm]
  tasks:
    - name: The login daemon
      ansible.builtin.import_role: {name: slurm_login, rolespec_validate: false}

- name: Bring up the cloud nodes
  hosts: "{{ lookup('tigon_plan', 'controller_hosts') }}"
  gather_facts: false
  become: true
  tags: [slurm]
  tasks:
    - name: The reconciler and the static nodes
      ansible.builtin.import_role: {name: cloud_nodes, tasks_from: settle, rolespec_validate: false}

    # Only now, since the controller has just stopped asking for them.
    - name: Former flavours, images and servers
      ansible.builtin.include_role:
        name: cloud
        tasks_from: prune
        rolespec_validate: false
        apply: {tags: [cloud]}
      loop: "{{ lookup('tigon_plan', 'cloud_builds') if ansible_limit is not defined else [] }}"
      loop_control:
        loop_var: cloud_build
        label: "{{ cloud_build.cloud }}"
      tags: [cloud]
