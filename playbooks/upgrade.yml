# Upgrades Slurm in the order that it needs, while jobs run. If it is cut short, run it again.
- name: Check the inventory, ask the hosts, and plan
  ansible.builtin.import_playbook: plan.yml

- name: Take a backup
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    # No daemon may be newer than the one that it reports to.
    - name: The database and the controllers are in the run
      vars:
        tigon_absent: "{{ (groups.controller + [lookup('tigon_plan', 'database')]) | difference(ansible_play_hosts) }}"
      ansible.builtin.assert:
        that: tigon_absent | length == 0
        fail_msg: "{{ tigon_absent | join(' and ') }} did not answer, or are outside the limit. Nothing is upgraded."
        quiet: true
      run_once: true

    - name: The backup
      ansible.builtin.import_role: {name: backup}

- name: Upgrade the accounting daemon
  hosts: "{{ lookup('tigon_plan', 'database_hosts') }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: The database's daemon is the newest
      tigon_upgrade:
        daemons: [slurmdbd]

- name: Upgrade the controllers
  hosts: "{{ lookup('tigon_plan', 'controller_hosts') }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: The one in control is the newest
      tigon_upgrade:
        daemons: [slurmctld]
      when: inventory_hostname == lookup('tigon_plan', 'lead')

    - name: So is the other
      tigon_upgrade:
        daemons: [slurmctld]
      when: inventory_hostname != lookup('tigon_plan', 'lead')

- name: Upgrade the compute and login nodes, one first
  hosts: "{{ lookup('tigon_plan', 'researcher_hosts') }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  serial: [1, 25%]
  tasks:
    - name: Their daemons are the newest
      tigon_upgrade:
        daemons: [slurmd, sackd]

- name: Finish
  hosts: "{{ lookup('tigon_plan', 'controller_hosts') }}"
  gather_facts: false
  tasks:
    - name: The other nodes get their Slurm with their image
      ansible.builtin.debug:
        msg: >-
          {{ lookup('tigon_plan', 'operations').settings.pools | join(', ') }} boot the image.
          To upgrade them, run playbooks/reimage.yml.
      run_once: true
      when: lookup('tigon_plan', 'operations').settings.pools | length > 0
