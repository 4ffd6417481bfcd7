- name: The test's LDAP server is installed
  tigon_ensure:
    packages: [slapd, ldap-utils, openssl, iproute2]
  when: inventory_hostname in groups.controller
