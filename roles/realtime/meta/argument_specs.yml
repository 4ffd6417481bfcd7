argument_specs:
  main:
    short_description: Find nodes for real-time jobs
    options:
      realtime_rule:
        type: raw
        description: The policy and its limits, or none where the cluster has no real-time jobs.
