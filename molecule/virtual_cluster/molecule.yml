# Virtual clusters, with real guests under QEMU on two hypervisors.
{}
