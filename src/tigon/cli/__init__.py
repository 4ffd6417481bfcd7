"""The `tigon` command: arguments and printing only."""
