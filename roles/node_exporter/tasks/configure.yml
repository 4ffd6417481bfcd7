- name: The node exporter listens on the cluster's network
  tigon_ensure:
    files:
      - {path: /etc/tigon/exporter.env, content: "PORT={{ node_exporter_port }}"}
    services:
      - {name: prometheus-node-exporter, restart_on: [/etc/tigon/exporter.env]}
