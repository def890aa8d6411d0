"""Probabilistic worlds. Each gives a frozen `Scene` that names no renderer."""
