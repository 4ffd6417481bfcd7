# Removes all that the cluster has in its OpenStack clouds. Hosts elsewhere stay as they are.
- name: Check the inventory
  ansible.builtin.import_playbook: check.yml

- name: Remove the cluster from its clouds
  hosts: controller
  gather_facts: false
  become: true
  vars:
    tigon_name: "{{ lookup('tigon_plan', 'cluster') }}"
  tasks:
    - name: The run goes to the right clouds
      tigon_plan:
        step: admit

    - name: This would go
      tigon_os_removal: &removal
        cloud: "{{ item.cloud }}"
        owner: "{{ item.owner }}"
        keep_volumes: "{{ tigon_keep_volumes | default(false) }}"
      loop: "{{ lookup('tigon_plan', 'cloud_builds') }}"
      loop_control: &by_cloud
        label: "{{ item.cloud }}"
      check_mode: true
      diff: true
      changed_when: ansible_check_mode and tigon_doomed.changes | length > 0
      register: tigon_doomed

    - name: There is something to remove
      when: not ansible_check_mode and tigon_doomed.results | map(attribute='changes') | flatten | length > 0
      block:
        - name: The operator is asked
          ansible.builtin.pause:
            prompt: |-
              {{ tigon_doomed.results | map(attribute='changes') | flatten | join(tigon_line_end) }}
              All this is deleted for good, and jobs on it end. To go on, type the cluster's name
          vars:
            tigon_line_end: "\n"
          register: tigon_typed
          when: tigon_destroy is not defined

        - name: The operator has confirmed it
          ansible.builtin.assert:
            that: tigon_destroy | default(tigon_typed.user_input) | trim | lower == tigon_name
            fail_msg: Nothing was removed. Type {{ tigon_name }}, or add -e tigon_destroy={{ tigon_name }}.
            quiet: true

        # A controller that is a server is the first to be deleted.
        - name: A controller that stays starts no more nodes
          ansible.builtin.shell: |
            if systemctl cat tigon-cloud.timer >/dev/null 2>&1; then
              systemctl disable --now tigon-cloud.timer tigon-join.socket && systemctl stop tigon-cloud
              rm -f /etc/tigon/cloud/clouds/* /var/lib/tigon-cloud/ledger.sqlite
            fi
          changed_when: true
          ignore_unreachable: true
          when: inventory_hostname not in lookup('tigon_plan', 'cloud_builds') | map(attribute='servers') | flatten | map(attribute='name')

        - name: The cluster's servers, volumes, networks, images and flavours are gone
          tigon_os_removal: *removal
          loop: "{{ lookup('tigon_plan', 'cloud_builds') }}"
          loop_control: *by_cloud
