- name: The node exporter is installed
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'node_exporter_packages') }}"
    files:
      - {path: /etc/systemd/system/prometheus-node-exporter.service.d/tigon.conf, src: exporter.conf}
