- name: QEMU is installed
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'hypervisor_packages') }}"
    files:
      # QEMU runs as the job's user.
      - path: /etc/udev/rules.d/65-tigon-kvm.rules
        content: KERNEL=="kvm", MODE="0666", OPTIONS+="static_node=kvm"
      - path: /etc/sysusers.d/tigon-vm.conf
        content: |
          u tigon-vm - "Builds the templates of VMs"
          u tigon-audit - "Scans the disks of VMs"
          u tigon-outbound - "Carries the traffic of users' own images"
    commands:
      - {name: vm-users, run: [systemd-sysusers, tigon-vm.conf], after: [/etc/sysusers.d/tigon-vm.conf]}
