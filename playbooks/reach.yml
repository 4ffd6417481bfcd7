- name: Check the inventory
  ansible.builtin.import_playbook: check.yml

- name: Reach the controller
  hosts: all
  gather_facts: false
  become: true
  run_once: true
  tags: [always]
  tasks:
    - name: The run goes to the right hosts
      tigon_plan:
        step: admit
        only_changed: "{{ tigon_only_changed | default(false) }}"

    - name: The cluster has the name that it was built with
      tigon_slurm:
        step: identify
        exclusive: "{{ tigon_exclusive | default(true) }}"
      delegate_to: "{{ item }}"
      loop: "{{ groups.controller }}"

    - name: A controller that is a server has operators' keys for its backups
      tigon_backup:
        step: admit
      when: tigon_exclusive | default(true)

    - name: Each OpenStack has what the cluster needs
      ansible.builtin.include_role:
        name: cloud
        rolespec_validate: false
        apply: {tags: [always, cloud]}
      loop: "{{ lookup('tigon_plan', 'cloud_builds') if tigon_exclusive | default(true) else [] }}"
      loop_control:
        loop_var: cloud_build
        label: "{{ cloud_build.cloud }}"
      tags: [cloud]

    - name: AWS and Google have the image
      ansible.builtin.include_role:
        name: market_cloud
        rolespec_validate: false
        apply: {tags: [always, cloud]}
      loop: "{{ lookup('tigon_plan', 'market_clouds') if tigon_exclusive | default(true) else [] }}"
      loop_control:
        loop_var: market_cloud_build
        label: "{{ market_cloud_build.cloud }}"
      tags: [cloud]

    - name: The hosts that are servers can be reached
      tigon_plan:
        step: reach

    - name: It is known which controller is in control
      tigon_slurm:
        step: stand
      delegate_to: "{{ item }}"
      loop: "{{ groups.controller if groups.controller | length > 1 else [] }}"

    - name: No other run is changing the cluster
      tigon_slurm:
        step: open
        exclusive: "{{ tigon_exclusive | default(true) }}"
      delegate_to: "{{ lookup('tigon_plan', 'lead') }}"
