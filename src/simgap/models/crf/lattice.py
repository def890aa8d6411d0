"""Gaussian filtering in many dimensions on the permutohedral lattice (Adams et al., 2010).

Values are kept in blocks of LANES classes, so that each inner loop is one vector instruction.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

LANES = 8
_HASH = np.uint64(0x9E3779B97F4A7C15)


class Lattice(NamedTuple):
    corners: np.ndarray  # (N, D + 1) of each point's simplex; vertex 0 stands for none
    weights: np.ndarray  # (N, D + 1) barycentric, times the point's normaliser
    neighbours: np.ndarray  # (D + 1, M, 2) of each vertex, along each axis


def build_lattice(features: np.ndarray) -> Lattice:
    """For points (N, D) in units of the kernel's deviation. Filtering with it is normalised
    symmetrically, as in Krähenbühl and Koltun's dense CRF."""
    dimensions = features.shape[1]
    corners, weights, neighbours = _EMBED[dimensions](np.ascontiguousarray(features, np.float32))
    lattice = Lattice(corners, weights, neighbours)
    ones = np.ones(len(features) * LANES, np.float32)
    totals = np.zeros(len(features) * LANES, np.float32)
    add_filtered(lattice, ones, 1.0, totals)
    weights /= np.sqrt(totals[::LANES, None] + np.float32(1e-20))
    return lattice


def add_filtered(lattice: Lattice, values: np.ndarray, factor: float, out: np.ndarray) -> None:
    """Add `factor` times the filtered `values` to `out`; both are flat (N, LANES)."""
    _filter(*lattice, values, np.float32(factor), out)


@intrinsic
def _add_scaled(context: Any, out: Any, i: Any, factor: Any, values: Any, j: Any) -> Any:
    """Row `i` of `out` gains `factor` times row `j` of `values`. numba would not vectorise so
    short a loop."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row = ir.VectorType(ir.FloatType(), LANES)

        def address(place: int, index: Any) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            return builder.gep(builder.bitcast(array.data, row.as_pointer()), [index])

        target = address(0, arguments[1])
        source = address(3, arguments[4])
        first = builder.insert_element(row(None), arguments[2], ir.IntType(32)(0))
        spread = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        gain = builder.fmul(spread, builder.load(source, align=4))
        builder.store(builder.fadd(builder.load(target, align=4), gain), target, align=4)

    return types.void(out, types.intp, types.float32, values, types.intp), generate


@njit(cache=True, nogil=True)
def _filter(
    corners: np.ndarray,
    weights: np.ndarray,
    neighbours: np.ndarray,
    values: np.ndarray,
    factor: np.float32,
    out: np.ndarray,
) -> None:
    """Splat, blur along each axis, and slice."""
    axes, vertices = neighbours.shape[:2]
    held = np.zeros(vertices * LANES, np.float32)
    for point in range(len(corners)):
        for c in range(axes):
            _add_scaled(held, corners[point, c], weights[point, c], values, point)
    for axis in range(axes):
        blurred = held.copy()
        for vertex in range(1, vertices):
            _add_scaled(blurred, vertex, 0.5, held, neighbours[axis, vertex, 0])
            _add_scaled(blurred, vertex, 0.5, held, neighbours[axis, vertex, 1])
        held = blurred
    for point in range(len(corners)):
        for c in range(axes):
            _add_scaled(out, point, factor * weights[point, c], held, corners[point, c])


@njit(cache=True, nogil=True)
def _slot(keys: np.ndarray, numbers: np.ndarray, key: int) -> int:
    """Where `key` is in the open hash table `numbers`, or would go."""
    mask = len(numbers) - 1
    slot = np.int64((np.uint64(key) * _HASH) >> np.uint64(36)) & mask
    while numbers[slot] and keys[numbers[slot]] != key:
        slot = (slot + 1) & mask
    return int(slot)


@njit(cache=True, nogil=True)
def _number_vertices(wanted: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the keys of all corners (N, D + 1) to their vertices, and those vertices' neighbours."""
    keys = np.empty(wanted.size + 1, np.int64)
    corners = np.empty(wanted.shape, np.int32)
    numbers = np.zeros(1 << 16, np.int32)
    count = 1
    for point in range(len(wanted)):
        if 4 * count > len(numbers):
            numbers = np.zeros(4 * len(numbers), np.int32)
            for vertex in range(1, count):
                numbers[_slot(keys, numbers, keys[vertex])] = vertex
        for c in range(wanted.shape[1]):
            slot = _slot(keys, numbers, wanted[point, c])
            if not numbers[slot]:
                keys[count] = wanted[point, c]
                numbers[slot] = count
                count += 1
            corners[point, c] = numbers[slot]
    neighbours = np.zeros((len(steps), count, 2), np.int32)
    for axis in range(len(steps)):
        for vertex in range(1, count):
            other = numbers[_slot(keys, numbers, keys[vertex] + steps[axis])]
            if other:
                neighbours[axis, vertex, 0] = other
                neighbours[axis, other, 1] = vertex
    return corners, neighbours


def _embedding(d: int) -> Any:
    """Compiled for each number of dimensions, so that its short loops unroll. A vertex's key is
    its first `d` coordinates as the digits of one integer."""
    units = np.array([1 << (63 // d * i) for i in range(d)] + [0], np.int64)
    scales = ((d + 1) * np.sqrt(2 / 3 / (np.arange(1, d + 1) * np.arange(2, d + 2)))).astype("f4")

    @njit(cache=True, nogil=True, error_model="numpy")
    def embed(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        keys = np.empty((len(features), d + 1), np.int64)
        weights = np.empty((len(features), d + 1), np.float32)
        offset = np.empty(d + 1, np.float32)
        by_rank = np.empty(d + 1, np.float32)
        moves = np.empty(d + 1, np.int64)
        down = np.float32(1 / (d + 1))
        for point in range(len(features)):
            # Lift the point onto the lattice's plane, and find the nearest vertex of remainder 0.
            tail = np.float32(0)
            excess = 0
            key = 0
            for i in range(d, -1, -1):
                scaled = features[point, i - 1] * scales[i - 1] if i else np.float32(0)
                lifted = (tail - np.float32(i) * scaled) * down
                nearest = np.rint(lifted)
                offset[i] = lifted - nearest
                tail = tail + scaled
                excess = excess + int(nearest)
                key += int(nearest) * (d + 1) * units[i]
            # The order of the offsets names the simplex.
            for i in range(d + 1):
                rank = excess
                for j in range(d + 1):
                    rank += offset[j] >= offset[i] if j < i else offset[j] > offset[i]
                wrap = int(rank < 0) - int(rank > d)
                rank = rank + wrap * (d + 1)
                key = key + wrap * (d + 1) * units[i]
                by_rank[rank] = offset[i] - np.float32(wrap)
                moves[rank] = units[i]
            keys[point, 0] = key
            weights[point, 0] = np.float32(1) + by_rank[d] - by_rank[0]
            for c in range(1, d + 1):
                key += diagonal - (d + 1) * moves[d + 1 - c]
                keys[point, c] = key
                weights[point, c] = by_rank[d - c] - by_rank[d + 1 - c]
        corners, neighbours = _number_vertices(keys, (d + 1) * units - diagonal)
        return corners, weights, neighbours

    diagonal = int(units.sum())
    return embed


_EMBED = {d: _embedding(d) for d in (2, 5)}
