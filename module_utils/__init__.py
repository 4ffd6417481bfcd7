"""In a wheel, this stands at the top of the code that Ansible sends to hosts. In a checkout, tigon is a link."""
