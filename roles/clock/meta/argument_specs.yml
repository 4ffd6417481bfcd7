argument_specs:
  main:
    short_description: Keep the time with chrony
    options:
      clock_servers:
        description: Where this host gets the time. With none at all, Debian's pool.
        type: list
        elements: str
      clock_serves:
        description: Whether the cluster's hosts ask this one for the time.
        type: bool
      clock_read_only:
        description: Never set the clock, because it is another machine's.
        type: bool
      clock_peer:
        description: For the backup controller, the primary.
        type: str
