# The port that it listens on.
node_exporter_port: "{{ lookup('tigon_plan', 'exporter_port') }}"
