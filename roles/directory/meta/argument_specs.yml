argument_specs:
  main:
    short_description: Take users from LDAP, through SSSD
    options:
      directory_settings:
        description: The LDAP servers, and the groups that may log in. Without them, the host forgets a former directory.
        type: dict
      directory_certificate:
        description: What vouches for the servers, if the system's authorities do not.
        type: str
      directory_makes_homes:
        description: It is this host's job to make the users' home folders.
        type: bool
      directory_checks_locks:
        description: People log in to this host, so it asks the directory whether their accounts are locked or expired.
        type: bool
