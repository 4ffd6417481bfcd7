- name: The controller is installed
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'slurm_controller_packages') }}"

- name: The controller runs with the plan's configuration
  tigon_slurm:
    step: apply

- name: QOS, accounts, users and reservations are as declared
  tigon_accounting:
    policy: "{{ slurm_controller_policy }}"

- name: Accounts follow the directory's groups
  tigon_ensure:
    files: "{{ lookup('ansible.builtin.template', 'timer.yml.j2') | from_yaml }}"
    services:
      - name: tigon-members.timer
        state: "{{ 'started' if slurm_controller_directory else 'stopped' }}"
        restart_on: [/etc/systemd/system/tigon-members.timer]
