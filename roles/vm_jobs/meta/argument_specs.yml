argument_specs:
  main:
    short_description: Give a host the command `tigon vm`
    options: &options
      vm_jobs_settings:
        description: What the host is told about VM jobs, as JSON.
        type: str
      vm_jobs_code:
        description: The part of Tigon that runs them.
        type: list
        elements: dict
  code:
    short_description: Install only the code
    options: *options
