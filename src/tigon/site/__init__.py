"""The inventory as a typed model, and the plan that follows from it. Pure: no I/O and no Ansible."""
