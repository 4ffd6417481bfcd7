boot_client_packages: [iproute2, tpm2-tools]
