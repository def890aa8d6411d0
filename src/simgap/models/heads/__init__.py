"""Heads. Each owns its training targets, its loss and its decoding."""
