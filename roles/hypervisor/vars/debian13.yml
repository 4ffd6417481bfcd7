hypervisor_packages: [qemu-system-x86, qemu-utils, ovmf, virtiofsd, genisoimage, passt, nftables, iproute2]
hypervisor_hpl_packages: [hpcc]
