"""The plan as the roles read it."""
