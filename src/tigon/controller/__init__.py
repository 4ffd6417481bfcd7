"""The command `tigon-cluster` on a controller."""
