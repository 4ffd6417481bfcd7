argument_specs:
  main:
    short_description: Install the site's own packages, and run its roles
    options:
      site_software_packages:
        description: The site's packages for this host.
        type: list
        elements: str
      site_software_roles:
        description: The site's roles for this host.
        type: list
        elements: str
