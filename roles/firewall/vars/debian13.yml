firewall_packages: [nftables]
