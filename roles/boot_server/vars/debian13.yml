boot_server_packages: [dnsmasq-base, ipxe]
boot_server_loaders: /usr/lib/ipxe
