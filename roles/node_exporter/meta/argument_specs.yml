argument_specs:
  main:
    short_description: Tell Prometheus about a host
    options:
      node_exporter_port:
        description: The port that it listens on.
        type: int
