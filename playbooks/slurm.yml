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
    - name: Its packages
      ansible.builtin.import_role: {name: slurm_controller, tasks_from: install, rolespec_validate: false}
    - name: Backups
      ansible.builtin.import_role: {name: backup, tasks_from: schedule, rolespec_validate: false}
    - name: The present settings are kept aside
      tigon_slurm:
        step: begin
    - name: What changes together with slurm.conf
      block:
        - name: What keeps the cluster running
          ansible.builtin.import_role: {name: operations, rolespec_validate: false}
        - name: What cloud nodes need
          ansible.builtin.import_role: {name: cloud_nodes, rolespec_validate: false}
        - name: The state that two controllers share
          ansible.builtin.import_role: {name: failover, rolespec_validate: false}
          when: lookup('tigon_plan', 'failover')
        - name: The image that each pool boots
          ansible.builtin.import_role: {name: operations, tasks_from: adopt, rolespec_validate: false}
        - name: The controller
          ansible.builtin.import_role: {name: slurm_controller, rolespec_validate: false}
      always:
        - name: The former settings are back, if Slurm has refused the change
          tigon_slurm:
            step: end
    - name: Real-time jobs
      ansible.builtin.import_role: {name: realtime, rolespec_validate: false}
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
      delegate_to: "{{ lookup('tigon_plan', 'lead') }}"
      when: not lookup('tigon_plan', 'controller_in_run')

    - name: So does the other controller
      ansible.builtin.import_role: {name: slurm_controller, tasks_from: follow, rolespec_validate: false}
      when: not lookup('tigon_plan', 'controller_in_run')

    - name: The health check
      ansible.builtin.import_role: {name: health, rolespec_validate: false}

    - name: The node daemon
      ansible.builtin.import_role: {name: slurm_node, rolespec_validate: false}

    - name: Slurm has accepted the nodes
      tigon_slurm:
        step: confirm
        hosts: "{{ ansible_play_hosts }}"
        seconds: 180
      run_once: true
      delegate_to: "{{ lookup('tigon_plan', 'lead') }}"

- name: Set up the login nodes
  hosts: "{{ lookup('tigon_plan', 'login_hosts') }}"
  gather_facts: false
  become: true
  tags: [slurm]
  tasks:
    - name: The nodes let in a new login node, although the controller is outside the run's limit
      tigon_slurm:
        step: apply
      run_once: true
      delegate_to: "{{ lookup('tigon_plan', 'lead') }}"
      when: lookup('tigon_plan', 'new_addresses')

    - name: The other controller follows
      ansible.builtin.import_role: {name: slurm_controller, tasks_from: follow, rolespec_validate: false}
      when: lookup('tigon_plan', 'new_addresses')

    - name: The login daemon
      ansible.builtin.import_role: {name: slurm_login, rolespec_validate: false}
    - name: The portal
      ansible.builtin.import_role: {name: portal, rolespec_validate: false}
    - name: HTCondor pilots
      ansible.builtin.import_role: {name: pilots, rolespec_validate: false}

- name: Bring up the nodes that boot the image
  hosts: "{{ lookup('tigon_plan', 'controller_hosts') }}"
  gather_facts: false
  become: true
  tags: [slurm]
  tasks:
    - name: Network boot
      ansible.builtin.import_role: {name: boot_server, rolespec_validate: false}
    - name: The nodes that have booted that way
      ansible.builtin.import_role: {name: operations, tasks_from: settle, rolespec_validate: false}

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
      when: inventory_hostname == lookup('tigon_plan', 'lead')
      loop_control:
        loop_var: cloud_build
        label: "{{ cloud_build.cloud }}"
      tags: [cloud]

    - name: Former images in AWS and Google
      ansible.builtin.include_role:
        name: market_cloud
        tasks_from: prune
        rolespec_validate: false
        apply: {tags: [cloud]}
      loop: "{{ lookup('tigon_plan', 'market_clouds') | rejectattr('in_lab') if ansible_limit is not defined else [] }}"
      when: inventory_hostname == lookup('tigon_plan', 'lead')
      loop_control:
        loop_var: market_cloud_build
        label: "{{ market_cloud_build.cloud }}"
      tags: [cloud]

- name: Set up monitoring
  hosts: "{{ lookup('tigon_plan', 'monitor_hosts') }}"
  gather_facts: false
  become: true
  tags: [monitoring]
  tasks:
    - name: Prometheus
      ansible.builtin.import_role: {name: prometheus, rolespec_validate: false}
