# VM jobs, with real guests under QEMU.
{}
