argument_specs:
  main:
    short_description: Make what the cluster needs in an OpenStack, from the control host
    options:
      cloud_build: &build
        description: What the cluster keeps in one OpenStack.
        type: dict
  prune:
    short_description: Remove what the cluster no longer uses there
    options:
      cloud_build: *build
      cloud_staying:
        description: The inventory's hosts, and those that have left it and still drain.
        type: list
        elements: str
