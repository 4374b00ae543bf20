"""The posteriors of many linear functions under many models, and the densities that follow."""

import math
from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.glm.special import log1p
from bayesift.kernels.jit import inlined, kernel
from bayesift.kernels.simd import LANES, Vector, exp, lane, load, maximum, splat, store, total

TILE = 4 * LANES  # functions at a time


class Batch(NamedTuple):
    """Models whose parameters are maps[0] + z @ maps[1:], for standard normal z."""

    maps: Floats  # [model, 1 + axis, parameter]
    lengths: Ints  # past which each row of every map is 0, as in a triangle
    places: Ints  # [model, parameter]: which of a function's values multiplies it
    slots: Ints  # of the models in the results

    @classmethod
    def of(cls, maps: Floats, places: Ints, slots: Ints) -> Self:
        """In the one layout that is compiled."""
        lengths = (maps.any(axis=0) * np.arange(1, maps.shape[2] + 1)).max(axis=1, initial=0)
        indices = (np.array(each, np.int64, order="C") for each in (lengths, places, slots))
        return cls(np.array(maps, order="C"), *indices)


@inlined
def _put(out: Floats, at: int, a: Vector, b: Vector, c: Vector, d: Vector) -> None:
    store(out, at, a)
    store(out, at + LANES, b)
    store(out, at + 2 * LANES, c)
    store(out, at + 3 * LANES, d)


@kernel
def project(batch: Batch, tiles: Floats, centres: Floats, squares: Floats) -> None:
    """With v = maps[model] @ function[places[model]]: v[0], and the sum of the others' squares.

    `tiles` is [tile, value, function in the tile]. The results are [slots[model], function].
    """
    maps, lengths, places, slots = batch
    for tile in range(len(tiles)):
        values = tiles[tile]
        for model in range(len(maps)):
            sum_a = sum_b = sum_c = sum_d = a = b = c = d = splat(0.0)
            for axis in range(maps.shape[1] - 1, -1, -1):
                sum_a, sum_b = sum_a + a * a, sum_b + b * b
                sum_c, sum_d = sum_c + c * c, sum_d + d * d
                a = b = c = d = splat(0.0)
                for j in range(lengths[axis]):
                    entry, at = maps[model, axis, j], places[model, j] * TILE
                    a = a + entry * load(values, at)
                    b = b + entry * load(values, at + LANES)
                    c = c + entry * load(values, at + 2 * LANES)
                    d = d + entry * load(values, at + 3 * LANES)
            at = slots[model] * centres.shape[1] + tile * TILE
            _put(centres, at, a, b, c, d)
            _put(squares, at, sum_a, sum_b, sum_c, sum_d)


@kernel
def shrink(
    points: tuple[Ints, Floats, Floats, Floats],
    functions: tuple[Floats, Floats, Floats, Floats],
    location: Floats,
    scale: Floats,
) -> None:
    """Each function's t distribution at each point, as evidence/gaussian/points.py has them."""
    (model, s, blur, noise), (constant, leverage, centres, spreads) = points, functions
    for f in range(len(location)):
        for i in range(len(model)):
            centre, spread = centres[np.uint64(model[i]), f], spreads[np.uint64(model[i]), f]
            location[f, i] = constant[f] + s[i] * centre
            scale[f, i] = noise[i] * (s[i] * spread + leverage[f]) + blur[i] * centre * centre
        for i in range(len(model)):
            scale[f, i] = math.sqrt(scale[f, i])


@kernel
def log_densities(
    location: Floats, scale: Floats, shared: Floats, outcomes: Floats, out: Floats, work: Floats
) -> None:
    """Of mixtures of t distributions, each at a row of outcomes.

    `shared` has each component's log weight with its normalising constant, 1/ν and (ν + 1)/2.
    It and the two rows of `work` are padded to whole vectors.
    """
    count, length = location.shape[1], shared.shape[1]
    for f in range(len(location)):
        for i in range(count):
            work[1, i] = 1.0 / scale[f, i]
        for column in range(outcomes.shape[1]):
            for i in range(count):
                work[0, i] = min(((outcomes[f, column] - location[f, i]) * work[1, i]) ** 2, 1e300)
            tops, sums = splat(-math.inf), splat(0.0)
            for i in range(0, length, LANES):
                fall = load(shared, 2 * length + i) * log1p(
                    load(work, i) * load(shared, length + i)
                )
                logs = load(shared, i) - fall
                store(work, i, logs)
                tops = maximum(logs, tops)
            top = lane(tops, 0)
            for i in range(1, LANES):
                top = max(top, lane(tops, i))
            for i in range(0, length, LANES):
                sums = sums + exp(load(work, i) - top) * load(work, length + i)
            out[f, column] = top + math.log(total(sums))
            for i in range(count, length):
                work[0, i] = 0.0
