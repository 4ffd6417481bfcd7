"""OpenStack: nodes for the reconciler, and the sets of things that a run keeps there."""
