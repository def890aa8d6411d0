"""Owen-scrambled Sobol points, shuffled anew for each pixel and pair of dimensions.

After Burley, "Practical Hash-based Owen Scrambling", 2020.
"""

from typing import Any

import drjit as dr
import mitsuba as mi


def mix(x: Any) -> Any:
    """A well-scrambled 32-bit word from another."""
    x = (x ^ (x >> 16)) * 0x7FEB352D
    x = (x ^ (x >> 15)) * 0x846CA68B
    return x ^ (x >> 16)


def _permute(x: Any, seed: Any) -> Any:
    """Laine and Karras's hash, in which each bit depends only on lower ones."""
    x = x ^ (x * 0x3D20ADEA)
    x = (x + seed) * ((seed >> 16) | 1)
    x = x ^ (x * 0x05526C56)
    return x ^ (x * 0x53A22864)


def _to_unit(reversed_bits: Any) -> Any:
    return mi.Float(dr.brev(reversed_bits) >> 8) * 2.0**-24


def sobol_2d(index: Any, pixel_seed: Any, dimension: Any) -> Any:
    """Point `index` of the pixel's sequence, in [0, 1)^2."""
    seed = mix(pixel_seed + dimension * mi.UInt32(0x9E3779B9))
    first = dr.brev(_permute(dr.brev(index), seed))
    # Sobol's second generator matrix is Pascal's triangle modulo 2, applied here by doubling.
    second = first
    for shift, mask in (
        (1, 0x55555555),
        (2, 0x33333333),
        (4, 0x0F0F0F0F),
        (8, 0x00FF00FF),
        (16, 0xFFFF),
    ):
        second = second ^ ((second >> shift) & mask)
    x = _permute(first, mix(seed + 1))
    y = _permute(second, mix(seed + 2))
    return mi.Point2f(_to_unit(x), _to_unit(y))
