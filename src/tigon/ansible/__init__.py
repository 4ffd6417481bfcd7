"""What Ansible's plugins call on the control host. The plugin files themselves hold only their documentation."""
