"""VM jobs. This runs on hypervisors and login nodes, with nothing but Python."""
