- name: NVIDIA's driver is built for the kernel
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'nvidia_packages') }}"
    files:
      # Slurm can confine only the devices that exist when it starts.
      - path: /etc/systemd/system/slurmd.service.d/nvidia.conf
        content: |
          [Unit]
          After=nvidia-persistenced.service
          [Service]
          ExecStartPre=-/usr/bin/nvidia-smi --list-gpus
          ExecStartPre=-/usr/bin/nvidia-modprobe --unified-memory --create-nvidia-device-file=0
    commands:
      # DKMS does not always fail the package when the module does not build.
      - name: nvidia-module
        run: [sh, -c, ls /usr/lib/modules/*/updates/dkms/nvidia-current.ko*]
        after: [/etc/systemd/system/slurmd.service.d/nvidia.conf]
