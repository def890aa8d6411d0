"""Clips, splits by clip, and leaks between splits."""
