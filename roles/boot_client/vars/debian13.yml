boot_client_packages: [iproute2]
