# The bootable disk as an instance of the lab's AWS and Google, under QEMU. Each test stands alone.
scenario:
  test_sequence: [destroy, create, converge, verify, destroy]
