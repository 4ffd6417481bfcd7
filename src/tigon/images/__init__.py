"""The node image: plain Debian, then a root tree made by the roles, then a bootable disk."""
