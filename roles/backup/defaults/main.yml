# The folder on the control host. Unless given, one beside the secrets.
backup_folder: "{{ tigon_backup_folder | default('') }}"
