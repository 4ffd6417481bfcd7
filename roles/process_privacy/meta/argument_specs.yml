argument_specs:
  main:
    short_description: Hide each user's processes from the others
    options:
      process_privacy_admin:
        description: The user whom Ansible connects as, who sees every process.
        type: str
