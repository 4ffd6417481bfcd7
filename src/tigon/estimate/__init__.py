"""What urgent jobs would cost and wait, worked out from a job log. This runs on the control host."""
