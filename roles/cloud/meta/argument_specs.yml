argument_specs:
  main:
    short_description: Make what the cluster needs in an OpenStack, from the control host
    options: &options
      cloud_build:
        description: What the cluster keeps in one OpenStack.
        type: dict
      cloud_staying:
        description: The inventory's hosts, and those that have left it and still drain.
        type: list
        elements: str
  prune:
    short_description: Remove what the cluster no longer uses there
    options: *options
