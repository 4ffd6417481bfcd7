DOCUMENTATION:
  name: hostlist_expand
  short_description: Expand Slurm's node list into names
  description:
    - Gives each name once, in Slurm's order. A list of more than 65,536 names is refused.
  options:
    _input:
      description: The node list.
      type: str
      required: true

EXAMPLES: |
  names: "{{ 'r[1-2]n[08-09]' | hostlist_expand }}"  # r1n08, r1n09, r2n08, r2n09

RETURN:
  _value:
    description: The names.
    type: list
    elements: str
