"""What keeps two controllers from both being in control."""
