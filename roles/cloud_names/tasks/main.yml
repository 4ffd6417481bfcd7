- name: Cloud nodes are known by name while they run
  tigon_ensure:
    files:
      - path: /usr/local/libexec/tigon/cloud-names
        src: cloud-names.sh
        mode: "0755"
      # Patterns that match a node list with a cloud node in it.
      - path: /etc/tigon/cloud-nodes
        content: |
          {% for prefix in cloud_names_prefixes %}
          (^|,){{ prefix }}[[0-9]
          {% endfor %}
      - path: /etc/systemd/system/tigon-cloud-names.service
        content: |
          [Unit]
          Description=Take up the names of running cloud nodes
          [Service]
          Type=oneshot
          ExecStart=/usr/local/libexec/tigon/cloud-names
          LogLevelMax=notice
      - path: /etc/systemd/system/tigon-cloud-names.timer
        content: |
          [Timer]
          OnActiveSec=1
          OnUnitInactiveSec=10
          AccuracySec=1
          [Install]
          WantedBy=timers.target
    services:
      - name: tigon-cloud-names.timer
        state: "{{ 'started' if cloud_names_all else 'stopped' }}"
  when: cloud_names_prefixes | length > 0
