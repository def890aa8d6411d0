"""Cached steps, their manifests and executors. It knows nothing of vision."""
