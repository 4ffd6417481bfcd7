"""Software that the control host fetches and keeps, so that no node needs a route to the internet."""
