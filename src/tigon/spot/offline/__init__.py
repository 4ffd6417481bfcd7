"""Price histories, replays and charts. This runs on the control host."""
