boot_server_packages: [dnsmasq-base, ipxe]
boot_server_tpm_packages: [tpm2-tools]
boot_server_loaders: /usr/lib/ipxe
