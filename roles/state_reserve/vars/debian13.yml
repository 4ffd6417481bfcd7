state_reserve_packages: [e2fsprogs]
