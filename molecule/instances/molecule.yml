# The bootable disk as an instance of the lab's AWS and Google, under QEMU.
scenario:
  test_sequence: [destroy, create, converge, verify, destroy]
