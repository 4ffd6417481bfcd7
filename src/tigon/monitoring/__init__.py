"""`tigon status`, the metrics and the nodes' health check."""
