directory_packages: [sssd-ldap, sssd-tools, libnss-sss, libpam-sss, pamtester]
