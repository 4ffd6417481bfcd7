"""The scenarios' labs: how a test reaches one, and how it gets the state that the test begins with."""
