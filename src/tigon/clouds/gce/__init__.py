"""Google's Compute Engine, through its API client."""
