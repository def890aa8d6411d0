"""Seamless noise."""

import numpy as np

Rng = np.random.Generator


def noise(rng: Rng, size: int, slope: float, stretch: float = 1.0) -> np.ndarray:
    """Seamless noise of unit variance whose amplitude falls as frequency ** -slope."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None] * stretch, np.fft.rfftfreq(size))
    frequency[0, 0] = np.inf
    spectrum = np.fft.rfft2(rng.standard_normal((size, size), np.float32))
    field = np.fft.irfft2(spectrum * (frequency**-slope).astype(np.float32))
    return field / field.std()
