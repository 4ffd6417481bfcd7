"""The agent, which cloud-init starts in every guest. Without its annotations it runs on Python 3.6."""
