argument_specs:
  main:
    short_description: Put what virtual clusters need into a VM's image
    options:
      vm_services_wanted:
        description: The C(packages) and C(bundles) of the image's services.
        type: dict
