# The users, with their public keys.
ssh_access_users: "{{ lookup('tigon_plan', 'users') }}"
# The user whom Ansible connects as, and who is never shut out.
ssh_access_admin: "{{ lookup('tigon_plan', 'admin') }}"
# That user's home folder, if a shared file system is to be mounted over it.
ssh_access_hidden_home: "{{ lookup('tigon_plan', 'hidden_home') }}"
# The key of the controller's parallel shell, which may log in as root.
ssh_access_admin_key: "{{ lookup('tigon_plan', 'admin_public_key') }}"
# The only addresses that this key is accepted from.
ssh_access_controller_addresses: "{{ lookup('tigon_plan', 'controller_addresses') }}"
# Users may log in at any time.
ssh_access_is_login: "{{ lookup('tigon_plan', 'is_login') }}"
# Users may log in while they have a job here.
ssh_access_is_compute: "{{ lookup('tigon_plan', 'is_compute') }}"
# The cluster's lines for /etc/hosts and for SSH's files.
ssh_access_names: "{{ lookup('tigon_plan', 'names') }}"
# The directory, if users also come from one.
ssh_access_directory: "{{ lookup('tigon_plan', 'directory') }}"
# The operators whose Ansible logs in with a password, and who are therefore still asked for one.
ssh_access_password_admins: "{{ lookup('tigon_plan', 'password_admins') }}"
