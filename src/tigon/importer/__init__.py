"""From an existing cluster's files to an inventory."""
