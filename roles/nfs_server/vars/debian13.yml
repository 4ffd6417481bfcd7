nfs_server_packages: [nfs-kernel-server]
nfs_server_service: nfs-server
