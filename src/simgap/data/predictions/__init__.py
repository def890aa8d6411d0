"""Predictions from any trainer: reading them, and pairing them with labels."""
