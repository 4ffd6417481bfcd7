"""A kit is the whole configuration of a node that gets no Ansible run, as one value."""
