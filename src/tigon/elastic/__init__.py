"""Cloud nodes at run time. This runs on the controller, with Python's own library and each cloud's SDK."""
