argument_specs:
  main:
    short_description: Let in only what a host's roles need
    options:
      firewall_rules:
        description: What is let in. Without any, the firewall is off.
        type: raw
