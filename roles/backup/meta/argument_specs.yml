argument_specs:
  main:
    short_description: Save the secrets, the state and the accounting in one file
    options:
      backup_folder:
        description: The folder on the control host. Unless given, one beside the secrets.
        type: str
