"""All that follows from the inventory, and from what its hosts and clouds have said."""
