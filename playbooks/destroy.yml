# Removes all that the cluster has in its clouds, or in the one that tigon_cloud names.
- name: Check the inventory
  ansible.builtin.import_playbook: check.yml

- name: Remove the cluster from its clouds
  hosts: controller
  gather_facts: false
  become: true
  vars:
    tigon_name: "{{ lookup('tigon_plan', 'cluster') }}"
    tigon_all_builds: "{{ lookup('tigon_plan', 'cloud_builds') }}"
    tigon_builds: "{{ tigon_all_builds | selectattr('cloud', '==', tigon_cloud) if tigon_cloud is defined else tigon_all_builds }}"
    tigon_all_markets: "{{ lookup('tigon_plan', 'market_clouds') }}"
    tigon_markets: "{{ tigon_all_markets | selectattr('cloud', '==', tigon_cloud) if tigon_cloud is defined else tigon_all_markets }}"
    tigon_going: "{{ (tigon_doomed.results + tigon_unbought.results) | map(attribute='changes') | flatten }}"
  tasks:
    - name: The run goes to the right clouds
      tigon_plan:
        step: admit

    - name: The cluster has the name that it was built with
      tigon_slurm:
        step: identify
        exclusive: false
      run_once: true
      delegate_to: "{{ item }}"
      loop: "{{ groups.controller }}"

    - name: A cloud that is to go alone is no longer used
      ansible.builtin.assert:
        that: (tigon_builds | rejectattr('always') + tigon_markets | rejectattr('used')) | length == 1
        fail_msg: "{{ tigon_cloud }} must be one of cluster_clouds, and have no pools or servers."
        quiet: true
      when: tigon_cloud is defined

    - name: This would go
      tigon_os_removal: &removal
        cloud: "{{ item.cloud }}"
        owner: "{{ item.owner }}"
        keep_volumes: "{{ tigon_keep_volumes | default(false) }}"
      loop: "{{ tigon_builds }}"
      loop_control: &by_cloud
        label: "{{ item.cloud }}"
      check_mode: true
      diff: true
      changed_when: ansible_check_mode and tigon_doomed.changes | length > 0
      register: tigon_doomed

    - name: This would go from AWS and Google
      tigon_cloud_images: &clearance
        cloud: "{{ item.cloud }}"
        terminate: true
        prune: true
      loop: "{{ tigon_markets }}"
      loop_control: *by_cloud
      check_mode: true
      diff: true
      changed_when: ansible_check_mode and tigon_unbought.changes | length > 0
      register: tigon_unbought

    - name: There is something to remove
      when: not ansible_check_mode and tigon_going | length > 0
      block:
        - name: The operator is asked
          ansible.builtin.pause:
            prompt: |-
              {{ tigon_going | join(tigon_line_end) }}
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
          when:
            - tigon_cloud is not defined
            - inventory_hostname not in tigon_builds | map(attribute='servers') | flatten | map(attribute='name')

        - name: The cluster's servers, volumes, networks, images and flavours are gone
          tigon_os_removal: *removal
          loop: "{{ tigon_builds }}"
          loop_control: *by_cloud

        - name: Its instances and images in AWS and Google are gone
          tigon_cloud_images: *clearance
          loop: "{{ tigon_markets }}"
          loop_control: *by_cloud
