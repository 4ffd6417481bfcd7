# Builds the cluster as site.yml does, and fills an empty controller and an empty database from -e tigon_backup=FILE.
- name: Check the inventory
  ansible.builtin.import_playbook: check.yml

- name: Open the backup
  hosts: all
  gather_facts: false
  run_once: true
  tasks:
    - name: The run is for the whole cluster, and for real
      ansible.builtin.assert:
        that: ansible_limit is not defined and not ansible_check_mode
        fail_msg: A restore takes neither --limit nor --check. It overwrites nothing unless it is told to.
        quiet: true

    - name: The backup is whole, and the inventory has its secrets
      tigon_backup:
        step: read
        path: "{{ tigon_backup | default('') }}"
        key: "{{ tigon_backup_key | default(omit) }}"
      delegate_to: localhost

- name: Ask the hosts, and plan
  ansible.builtin.import_playbook: plan.yml

- name: See what the backup would displace
  hosts: "{{ lookup('tigon_plan', 'controller_hosts') }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  vars:
    tigon_name: "{{ lookup('tigon_plan', 'cluster') }}"
    tigon_confirmed: "{{ tigon_overwrite | default('') | string | lower == tigon_name }}"
  tasks:
    - name: It is known which of the two is empty
      tigon_backup:
        step: look
        of: "{{ item.of }}"
      loop:
        - {of: state, host: lead}
        - {of: accounting, host: database}
      delegate_to: "{{ lookup('tigon_plan', item.host) }}"
      run_once: true
      register: tigon_present

    - name: There is something to restore
      ansible.builtin.assert:
        that: tigon_confirmed or not tigon_present.results | map(attribute='there') is all
        fail_msg: >-
          The controller and the database both hold a cluster, and nothing was changed. To put the backup
          in their place, which ends the jobs that it does not have, add -e tigon_overwrite={{ tigon_name }}.
        quiet: true
      run_once: true

    - name: The backup's queue is to come back
      when: tigon_confirmed or not tigon_present.results[0].there
      block:
        - name: No controller runs
          tigon_ensure:
            services: [{name: slurmctld, state: stopped}]

        - name: The database has told which of its jobs have run since
          tigon_backup:
            step: history
          run_once: true
          delegate_to: "{{ lookup('tigon_plan', 'database') }}"
          when: tigon_present.results[1].there

    - name: The present accounting is set aside
      tigon_backup:
        step: make_room
      run_once: true
      delegate_to: "{{ lookup('tigon_plan', 'database') }}"
      when: tigon_confirmed

- name: Build the node image, if the inventory has cluster_images.node
  ansible.builtin.import_playbook: image_build.yml

- name: Set up names, time, users and storage
  ansible.builtin.import_playbook: hosts.yml

- name: Ready a share that has lost the controllers' state
  hosts: "{{ lookup('tigon_plan', 'controller_hosts') }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: It has its folders
      tigon_backup:
        step: renew_share
      when: inventory_hostname == lookup('tigon_plan', 'lead')

- name: Set up the software that researchers use
  ansible.builtin.import_playbook: software.yml

- name: Set up Slurm, from the backup
  ansible.builtin.import_playbook: slurm.yml

- name: Settle the records, and list the jobs that are held
  hosts: "{{ lookup('tigon_plan', 'controller_hosts') }}"
  gather_facts: false
  become: true
  tasks:
    - name: The database has heard of the holds
      tigon_backup:
        step: held
      run_once: true
      delegate_to: "{{ lookup('tigon_plan', 'lead') }}"
      register: tigon_held

    - name: It still has what those jobs did
      tigon_backup:
        step: mend
      run_once: true
      delegate_to: "{{ lookup('tigon_plan', 'database') }}"

    - name: No job runs only in the database
      ansible.builtin.command: sacctmgr --immediate show runawayjobs
      register: tigon_runaways
      changed_when: "'No runaway' not in tigon_runaways.stdout"
      run_once: true

    - name: These jobs are held. Their owners run them again with scontrol release, or drop them with scancel
      ansible.builtin.debug:
        msg: "{{ tigon_held.lines }}"
      run_once: true
      when: tigon_held.lines | length > 0
