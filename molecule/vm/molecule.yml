# What containers cannot show: the disk boots, NFS is real, cgroups are v2, and Ansible needs sudo.
{}
