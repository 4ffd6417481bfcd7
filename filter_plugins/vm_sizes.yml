DOCUMENTATION:
  name: vm_sizes
  short_description: Derive the VM sizes that fill a host with no overcommit
  description:
    - Any mix of the sizes that fits by cores also fits by memory. A size that cannot fit is refused with the arithmetic.
  positional: reserve, flavours
  options:
    _input:
      description: The host, in the form of a pool's C(hardware).
      type: dict
      required: true
    reserve:
      description: The C(cores) and C(memory) that the hypervisor keeps.
      type: dict
    flavours:
      description: For each name, the C(cores), C(gpus) or C(memory) wanted. Unless given, every size that fills the host.
      type: dict

EXAMPLES: |
  sizes: "{{ {'sockets': 2, 'cores_per_socket': 17, 'memory': '272GiB'} | vm_sizes(reserve={'cores': 2}) }}"

RETURN:
  _value:
    description: >-
      For each size, C(name), C(vcpus), C(ram_mib), C(per_host), C(cores), C(threads_per_core), C(numa_nodes),
      C(gpus), C(overhead_mib) and C(leftover).
    type: list
    elements: dict
