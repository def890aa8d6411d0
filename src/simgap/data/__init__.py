"""Datasets: formats, class mapping and splits."""
