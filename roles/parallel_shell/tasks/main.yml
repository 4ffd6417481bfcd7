- name: The parallel shell knows the pools and partitions
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'parallel_shell_packages') }}"
    files:
      - path: /etc/clustershell/groups.d/local.cfg
        content: |
          # Written by Tigon from the inventory.
          {% for name, nodes in parallel_shell_groups.items() %}
          {{ name }}: {{ nodes }}
          {% endfor %}
      - path: /etc/ssh/ssh_config.d/11-tigon-admin.conf
        content: |
          # Written by Tigon. Root on the controller is root on every host.
          Match localuser root exec "grep -qswF -- '%h' /etc/ssh/ssh_known_hosts"
              IdentityFile /etc/tigon/secrets/admin_key
