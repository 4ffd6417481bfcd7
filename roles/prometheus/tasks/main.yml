- name: Prometheus watches the cluster
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'prometheus_packages') }}"
    files: "{{ lookup('ansible.builtin.template', 'files.yml.j2') | from_yaml }}"
    prune: [/etc/prometheus/tigon/*]
    services:
      - name: prometheus
        restart_on: [/etc/default/prometheus]
        reload_on: [/etc/prometheus/prometheus.yml, /etc/prometheus/tigon/*]
        ready: [promtool, check, ready, "--url=http://{{ prometheus_settings.address }}"]
