argument_specs:
  main:
    short_description: Watch the cluster, and raise alerts
    options:
      prometheus_settings:
        description: Its configuration, its address, and how long an alert waits.
        type: dict
      prometheus_site_rules:
        description: The site's own rule files.
        type: list
