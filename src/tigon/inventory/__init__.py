"""Reading an inventory through Ansible, and the files that Tigon keeps beside it."""
