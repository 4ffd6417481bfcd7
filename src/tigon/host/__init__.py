"""Code that Ansible's modules run on the hosts. It needs only Python, and so imports its own parts relatively."""
