- name: The cluster has cloud nodes
  when: cloud_nodes_runtime is not none
  block:
    - name: The reconciler is installed
      vars:
        cloud_nodes_sdk: "{{ cloud_nodes_runtime.kinds | map('extract', lookup('tigon_system', 'cloud_nodes_sdks')) | flatten }}"
      tigon_ensure:
        packages: "{{ lookup('tigon_system', 'cloud_nodes_packages') + cloud_nodes_sdk }}"
        files: "{{ lookup('ansible.builtin.template', 'files.yml.j2') | from_yaml }}"
        commands:
          - name: tigon-cloud-folders
            run: [systemd-tmpfiles, --create, /etc/tmpfiles.d/tigon-cloud.conf]
            after: [/etc/tmpfiles.d/tigon-cloud.conf]
          - name: tigon-cloud-code
            run:
              - sh
              - -ec
              - systemctl daemon-reload; systemctl try-restart tigon-cloud
            after:
              - /usr/local/lib/tigon/tigon.pyz
              - /etc/systemd/system/tigon-cloud.service
              - /etc/systemd/system/slurmctld.service.d/tigon-cloud.conf

    - name: It has the pools and the clouds' credentials
      tigon_ensure:
        files: "{{ cloud_nodes_runtime.files }}"
