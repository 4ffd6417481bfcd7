argument_specs:
  main:
    short_description: Run slurmd, which gets its configuration from the controller
    options:
      slurm_node_name:
        description: The node's name in Slurm.
        type: str
      slurm_node_controller:
        description: The controllers' addresses, between commas.
        type: str
      slurm_node_hooks:
        description: The site's own scripts, of which the task prologs are kept on the node.
        type: dict
      slurm_node_digest:
        description: The SHA-256 of the controller's slurm.conf, if this run has seen it.
        type: str
