argument_specs:
  main:
    short_description: Decide who may log in by SSH
    options:
      ssh_access_users:
        description: The users, with their public keys.
        type: list
        elements: dict
      ssh_access_admin:
        description: The user whom Ansible connects as, and who is never shut out.
        type: str
      ssh_access_hidden_home:
        description: That user's home folder, if a shared file system is to be mounted over it.
        type: str
      ssh_access_admin_key:
        description: The key of the controller's parallel shell, which may log in as root.
        type: str
      ssh_access_controller_addresses:
        description: The only addresses that this key is accepted from.
        type: list
        elements: str
      ssh_access_is_login:
        description: Users may log in at any time.
        type: bool
      ssh_access_is_compute:
        description: Users may log in while they have a job here.
        type: bool
      ssh_access_names:
        description: The cluster's lines for /etc/hosts and for SSH's files.
        type: dict
      ssh_access_directory:
        description: The directory, if users also come from one.
        type: dict
      ssh_access_password_admins:
        description: The operators whose Ansible logs in with a password, and who are therefore still asked for one.
        type: list
        elements: str
