- name: The controller runs with the plan's configuration
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'slurm_controller_packages') }}"
    files: "{{ lookup('ansible.builtin.template', 'files.yml.j2') | from_yaml }}"
    prune: [/etc/slurm/site-*]
    services:
      - name: slurmctld
        restart_on: [/etc/slurm/slurm.jwks]
        reload_on:
          - /etc/slurm/slurm.conf
          - /etc/slurm/gres.conf
          - /etc/slurm/topology.conf
          - /etc/slurm/cgroup.conf
          - /etc/slurm/*.lua
          - /etc/slurm/tigon-*
          - /etc/slurm/site-*
        reload: [scontrol, reconfigure]
        ready: [scontrol, show, partitions]

- name: Accounts and their users are as declared
  tigon_accounting:
    cluster: "{{ slurm_controller_cluster }}"
    accounts: "{{ slurm_controller_accounts }}"
    users: "{{ slurm_controller_users }}"
