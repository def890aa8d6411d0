"""Named random streams, so that no result depends on call order or global state."""

from hashlib import blake2b

import numpy as np


def derive_seed(*path: int | str) -> int:
    """A 63-bit seed that depends on the whole path, such as (seed, frame, "sensor")."""
    digest = blake2b("/".join(map(str, path)).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def generator(*path: int | str) -> np.random.Generator:
    return np.random.default_rng(derive_seed(*path))


def unit_draw(*path: int | str) -> float:
    """One uniform number, strictly between 0 and 1."""
    return ((derive_seed(*path) >> 11) + 0.5) / 2**52
