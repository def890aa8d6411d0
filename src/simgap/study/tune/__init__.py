"""Fitting a world's priors to unlabelled real images."""
