"""Faster kernels for torchvision's detectors, with the same gradients."""
