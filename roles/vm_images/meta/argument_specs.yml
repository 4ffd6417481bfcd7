argument_specs:
  main:
    short_description: Keep the images for VM jobs on the controller, for hypervisors to fetch
    options:
      vm_images_depot:
        description: The ids of the operator's images, the hypervisors that may fetch them, and the port. None without hypervisors.
        type: dict
