# A real OpenStack, whose servers boot the node image under QEMU.
{}
