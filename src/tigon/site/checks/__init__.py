"""The checks that span several keys."""
