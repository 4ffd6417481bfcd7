"""The `cluster_*` keys of an inventory, as typed models."""
