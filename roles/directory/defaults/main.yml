# The LDAP servers, and the groups that may log in. Without them, the host forgets a former directory.
directory_settings: "{{ lookup('tigon_plan', 'directory') }}"
# What vouches for the servers, if the system's authorities do not.
directory_certificate: "{{ lookup('tigon_plan', 'directory_certificate') }}"
# It is this host's job to make the users' home folders.
directory_makes_homes: "{{ lookup('tigon_plan', 'makes_homes') }}"
# People log in to this host, so it asks the directory whether their accounts are locked or expired.
directory_checks_locks: "{{ lookup('tigon_plan', 'is_login') }}"
