argument_specs:
  main:
    short_description: Give a host the command `tigon vm`
    options:
      vm_jobs_settings:
        description: What the host is told about VM jobs, as JSON.
        type: str
