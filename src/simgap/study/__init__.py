"""Experiments: from a study file to its runs, steps and results."""
