"""The errors that every package raises. A mistake of the user's is a `problems.BadInput`."""


class Failed(Exception):
    """Something went wrong that is no fault of the input. Commands print it with no traceback and exit with 1."""


class Unreadable(Exception):
    """A stored file is damaged, or has a format that this Tigon does not know."""
