"""Nodes that boot over the network, and which machines are admitted as one."""
