# The node image. A site adds to it with cluster_images and cluster_software.

# Plain Debian, as a server comes from its installer.
base: [systemd-sysv, systemd-timesyncd, libpam-systemd, dbus, openssh-server, python3, sudo, procps, ca-certificates]

# The root tree has the install.yml of each of these roles: the part that is the same on every host.
# Each list's packages (ROLE_packages in vars/) are installed first, as a layer that images share.
roles: [clock, filesystems, slurm, slurm_node, slurm_login, lmod, mpi, singularity, firewall]

# And of these, if a pool is of hypervisors.
hypervisor: [vm_options, hypervisor]

# If a pool boots over the network, and if the group monitor has a host.
netboot: [boot_client]
monitored: [node_exporter]

# What boots over the network has these as well.
net: [boot_live]

# The bootable disk has these as well.
disk:
  roles: [boot]
  nvidia: [nvidia]
  # Neither needs a network, so a machine never waits for a metadata service.
  datasources: [NoCloud, ConfigDrive]
