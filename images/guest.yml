# The images that VM jobs boot. A site names them in cluster_images, and adds to them there.
suites:
  debian13: trixie
  debian12: bookworm

packages:
  - systemd-sysv
  - dbus
  - python3
  - sudo
  - procps
  - ca-certificates
  - curl
  - less
  - openssh-server
  - aide
  - chkrootkit

roles: [boot, vm_guest]
hpl: [hpcc]
