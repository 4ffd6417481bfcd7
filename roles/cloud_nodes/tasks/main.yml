- name: The cluster has cloud nodes
  when: cloud_nodes_runtime is not none
  block:
    - name: Each pool's kit is made
      ansible.builtin.include_tasks: kit.yml
      loop: "{{ cloud_nodes_runtime.pools if cloud_nodes_runtime else [] }}"
      loop_control:
        loop_var: tigon_kit

    - name: The reconciler is installed
      vars:
        cloud_nodes_sdk: "{{ cloud_nodes_runtime.kinds | map('extract', lookup('tigon_system', 'cloud_nodes_sdks')) | flatten }}"
      tigon_ensure:
        packages: "{{ lookup('tigon_system', 'cloud_nodes_packages') + cloud_nodes_sdk }}"
        files: "{{ cloud_nodes_runtime.code + (lookup('ansible.builtin.template', 'files.yml.j2') | from_yaml) }}"
        commands:
          - name: tigon-cloud-folders
            run: [systemd-tmpfiles, --create, /etc/tmpfiles.d/tigon-cloud.conf]
            after: [/etc/tmpfiles.d/tigon-cloud.conf]
          - name: tigon-cloud-code
            run:
              - sh
              - -ec
              - python3 -m compileall -fq /usr/local/lib/tigon/tigon; systemctl daemon-reload; systemctl try-restart tigon-cloud
            after: [/usr/local/lib/tigon/tigon/*/*.py, /usr/local/lib/tigon/tigon/*/*/*.py, /etc/systemd/system/tigon-cloud.service]
      diff: false

    - name: It has the pools, their kits and the clouds' credentials
      tigon_ensure:
        files: "{{ cloud_nodes_runtime.files }}"
        prune: [/etc/tigon/cloud/kits/*]
