DOCUMENTATION:
  name: hostlist
  short_description: Fold names into Slurm's node list
  description:
    - Each name appears once, and zero padding is kept. A name that Slurm could not keep in a list is refused.
  options:
    _input:
      description: The names.
      type: list
      elements: str
      required: true

EXAMPLES: |
  nodes: "{{ ['n099', 'n100', 'gpu1'] | hostlist }}"  # gpu1,n[099-100]

RETURN:
  _value:
    description: The node list.
    type: str
