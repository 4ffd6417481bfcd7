vm_services_packages: [nfs-kernel-server, openssh-client]
