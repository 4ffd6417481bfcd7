nvidia_packages: [linux-headers-amd64, nvidia-kernel-dkms, nvidia-smi, nvidia-persistenced, nvidia-modprobe, libcuda1]
