argument_specs:
  main:
    short_description: Mount the shared file systems, and make the users' folders on them
    options:
      filesystems_mounts:
        description: What this host mounts.
        type: list
        elements: dict
      filesystems_folders:
        description: The folders that it is this host's job to make.
        type: list
        elements: dict
