- name: The cluster has cloud nodes
  when: cloud_nodes_runtime is not none
  block:
    - name: The reconciler runs, and nodes can join
      tigon_ensure:
        services:
          - name: tigon-join.socket
            restart_on: [/etc/systemd/system/tigon-join.socket]
          - name: tigon-cloud.timer
            restart_on: [/etc/systemd/system/tigon-cloud.timer]

    - name: Running cloud nodes are up to date, and the static ones have joined
      ansible.builtin.command: tigon-cloud settle {{ '--strict' if tigon_keys is defined else '' }}
      register: cloud_nodes_settled
      changed_when: cloud_nodes_settled.rc == 0 and (cloud_nodes_settled.stdout | from_json).changes | length > 0
      tags: [cloud]

    - name: This is left for later
      ansible.builtin.debug:
        msg: "{{ (cloud_nodes_settled.stdout | from_json).notes }}"
      when: not ansible_check_mode and (cloud_nodes_settled.stdout | from_json).notes | length > 0
      tags: [cloud]
