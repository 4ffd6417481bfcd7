boot_live_packages: [linux-image-amd64, initramfs-tools, live-boot, live-boot-initramfs-tools, busybox, zstd, udev]
