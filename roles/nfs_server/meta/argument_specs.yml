argument_specs:
  main:
    short_description: Serve shared file systems by NFS
    options:
      nfs_server_exports:
        description: Each folder, with the addresses that may mount it.
        type: list
        elements: dict
