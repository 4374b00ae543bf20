"""Keep an orthonormal basis of a model's columns, as columns come and go."""

import math

from bayesift.arrays import Floats, Ints
from bayesift.kernels.closure import call
from bayesift.kernels.glm.rows import combine, dot, multiply
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.jit import inlined, separate


@inlined
def _holds(columns: Ints, column: int) -> bool:
    found = False
    for each in columns:
        found |= each == column
    return found


@inlined
def _apply_metric(data: Data, work: Work, column: Floats, out: Floats) -> None:
    multiply(column, data.metric, out)
    if work.coupled_metric.code:
        call(work.coupled_metric, column, out)


@separate
def _append(data: Data, work: Work, place: int) -> bool:
    """Gram and Schmidt's step for held[place], repeated if it cancels much. False if dependent."""
    m, rows, entries = data.predictors, len(data.metric), work.triangle[place]
    for i in range(place + 1):
        entries[i] = work.triangle[place - 1, i - 1] if place % m and i else 0.0
    if place % m:  # It is the last column again, for the next predictor.
        return True
    earlier, column = work.basis[len(data.base) // m :], work.held[place] // m
    own, factors, spare = earlier[place // m], work.step[: place // m], work.spare[:rows]
    source, length = data.candidates[column], 1.0
    _apply_metric(data, work, source, spare)
    for _ in range(3):
        left = length**2
        for i in range(len(factors)):
            factors[i] = -dot(spare, earlier[i], 0, rows)
            entries[m * i] -= factors[i]
            left -= factors[i] ** 2
        combine(source, earlier, factors, own, 0, rows)
        if left > 0.1 * length**2:  # Pythagoras's theorem then keeps its digits.
            length = math.sqrt(left)
            break
        _apply_metric(data, work, own, spare)
        source, length = own, math.sqrt(dot(spare, own, 0, rows))
    entries[place], inverse = length, 1.0 / length
    for i in range(rows):
        own[i] *= inverse
    return length > data.tolerance[column]


@separate
def hold(data: Data, work: Work, columns: Ints, in_order: bool) -> int:
    """Make the basis span these columns. Unless `in_order`, those that it has stay in front.

    Returns how many of its leading columns are unchanged, or -1 if the columns are dependent.
    """
    held, count, unchanged = work.held, 0, 0
    for place in range(work.sizes[0]):
        if in_order and (place == len(columns) or held[place] != columns[place]):
            break
        if _holds(columns, held[place]):
            unchanged += count == place
            held[count] = held[place]
            count += 1
    for column in columns:
        if not _holds(held[:count], column):
            held[count] = column
            count += 1
    for place in range(unchanged, count):
        if not _append(data, work, place):
            work.sizes[0] = place
            return -1
    work.sizes[0] = count
    return unchanged
