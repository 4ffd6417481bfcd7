"""What keeps a cluster running. A run copies this to the controllers, and the health check to the nodes."""
