"""The web portal. Its server has no rights: each login has a process of that user's, which does all that they ask."""
