"""Spot markets: where a new node's work is cheapest."""
