"""Moving running nodes to another image."""
