"""Masks on disk: image files, polygons and run-length codes."""
