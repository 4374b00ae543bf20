"""The exact conditional likelihood of sets with any numbers of cases, in time linear in the rows.

Give a set any intercept, under which its rows are cases with probabilities p. Then ℓ is their
binomial log-likelihood less log P, where P is the probability of the set's number of cases, m. By
Fourier's inversion, P = Σ F/N over the N-th roots of unity ω, with F = ω⁻ᵐ·Π(1 - p + pω).

That is exact for an N above both m and the number of controls. With an intercept at which
about m cases are expected, it is exact to rounding for N = 11 sd + 15, and only the few roots
near 1 count.

With W = F/ΣF and q = pω/(1 - p + pω), a row is a case with the conditional probability π = Σ W·q,
and minus the Hessian is Σ W·[diag(q(1 - q)) + (q - π)(q - π)'].
"""

import math
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.glm.coupled import Coupled
from bayesift.kernels.glm.objective import Evaluation
from bayesift.kernels.glm.rows import STRIDE
from bayesift.kernels.glm.special import absolute
from bayesift.kernels.jit import inlined, separate
from bayesift.kernels.simd import (
    LANES,
    MOST_LANES,
    Vector,
    aligned_zeros,
    exp,
    load,
    log,
    maximum,
    splat,
    store,
    total,
    where_greater,
)

Complex = tuple[Vector, Vector]  # A root is in each lane. Of two conjugates, one stands for both.

_MOST_ROOTS = 32
_NEGLIGIBLE = 37.0  # minus the logarithm of rounding error
_LANE = np.arange(float(LANES))
_PAIR = 2 * LANES
_ROOT, _TURN, _SHARE, _ROWS = range(0, 4 * _PAIR, _PAIR)  # in a record: ω, ω⁻ᵐ, W, count·(q - π)


class Sets(NamedTuple):
    """The matched sets. Threads share it."""

    starts: Ints  # of each set's rows, and the end
    cases: Floats
    exact: Ints  # the least N that is
    rooms: Ints  # where each set's records start, and the end
    guess: Floats  # by row: the intercept that would suit equal rows


class SetSums(NamedTuple):
    """The state of the objective and the coupling."""

    at: Evaluation
    sets: Sets
    orders: Ints  # by set: N
    ends: Ints  # by set: where its records in use end
    records: Floats  # one for each vector of roots
    log_odds: Floats  # by row, as are the rest
    chance: Floats  # p
    against: Floats  # 1 - p
    rest: Floats  # the diagonal's part that is not in the weight

    @classmethod
    def of(cls, sets: Sets, at: Evaluation) -> Self:
        """New memory, for one thread."""
        by_set, by_row = (
            np.zeros((2, len(sets.cases)), np.int64),
            aligned_zeros(4, len(at.value) + STRIDE),
        )
        return cls._make([at, sets, *by_set, aligned_zeros(sets.rooms[-1]), *by_row])


@inlined
def _get(records: Floats, place: int) -> Complex:
    return load(records, place), load(records, place + LANES)


@inlined
def _put(records: Floats, place: int, real: Vector, imaginary: Vector) -> None:
    store(records, place, real)
    store(records, place + LANES, imaginary)


@inlined
def _times(a: Complex, b: Complex) -> Complex:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@inlined
def _shift(sums: SetSums, first: int, end: int, change: float) -> None:
    """Add to some rows' log odds, and find p. The vectors stray past them, and add 0 there."""
    for i in range(first, end, LANES):
        d = load(sums.log_odds, i) + where_greater(float(end - i), load(_LANE, 0), change, 0.0)
        odds = exp(0.0 - absolute(d))
        body = 1.0 / (1.0 + odds)
        store(sums.log_odds, i, d)
        store(sums.chance, i, where_greater(d, 0.0, body, odds * body))
        store(sums.against, i, where_greater(d, 0.0, odds * body, body))


@inlined
def _tilt(sums: SetSums, first: int, end: int, cases: float) -> float:
    """Move the intercept until so many cases are probable. Returns their number's variance."""
    counts, chance, against = sums.at.observed.counts, sums.chance, sums.against
    now, low, high, stride = 0.0, -math.inf, math.inf, 2.0
    for _ in range(200):  # Newton's method inside a bracket
        gap, variance = cases, 0.0
        for i in range(np.uint64(first), np.uint64(end)):
            gap -= counts[i] * chance[i]
            variance += counts[i] * chance[i] * against[i]
        if not gap * gap > 0.25 + 2.5 * variance:
            break
        low, high = (now, high) if gap > 0 else (low, now)
        new, stride = now + max(min(gap / variance, stride), -stride), 2 * stride
        new = new if low < new < high else 0.5 * (low + high)
        _shift(sums, first, end, new - now)
        now = new
    return variance


@separate
def _lay_roots(sums: SetSums, number: int, order: int, length: int) -> None:
    """ω and ω⁻ᵐ, with the latter twice for a pair of conjugates and 0 in a spare lane."""
    sets, records = sums.sets, sums.records
    sums.orders[number], cases = order, int(sets.cases[number]) % order
    for k in range((sets.rooms[number + 1] - sets.rooms[number]) // length * LANES):
        place, size = (
            sets.rooms[number] + k // LANES * length + k % LANES,
            (1 + (k > 0)) * (2 * k < order),
        )
        angle, turn = 2 * math.pi * k / order, -2 * math.pi * (k * cases % order) / order
        records[place + _ROOT], records[place + _ROOT + LANES] = math.cos(angle), math.sin(angle)
        records[place + _TURN] = size * math.cos(turn)
        records[place + _TURN + LANES] = size * math.sin(turn)


@inlined
def _transform(sums: SetSums, number: int, first: int, end: int) -> float:
    """Store F and q in the set's records, and return ΣF."""
    sets, records, counts = sums.sets, sums.records, sums.at.observed.counts
    variance, length = _tilt(sums, first, end, sets.cases[number]), _ROWS + _PAIR * (end - first)
    order = (
        min(sets.exact[number], int(11 * math.sqrt(variance)) + 15) | 1
    )  # so that no factor is 0
    if order != sums.orders[number]:
        _lay_roots(sums, number, order, length)
    whole, place = splat(0.0), sets.rooms[number]
    while place < sets.rooms[number + 1] and (
        records[place + _TURN] or records[place + _TURN + LANES]
    ):
        if variance * (1 - records[place + _ROOT]) > _NEGLIGIBLE:
            break
        root, product, own = (
            _get(records, place + _ROOT),
            _get(records, place + _TURN),
            place + _ROWS,
        )
        for i in range(np.uint64(first), np.uint64(end)):
            p, against, count = sums.chance[i], sums.against[i], int(counts[i])
            factor = against + p * root[0], p * root[1]
            scale = p / (factor[0] * factor[0] + factor[1] * factor[1])
            _put(records, own, scale * (p + against * root[0]), scale * against * root[1])
            while count > 1:
                product = _times(product, factor) if count & 1 else product
                factor, count = _times(factor, factor), count >> 1
            product, own = _times(product, factor), own + _PAIR
        _put(records, place + _SHARE, product[0], product[1])
        whole, place = whole + product[0], place + length
    sums.ends[number] = place
    return float(total(whole))


def _objective(sums: SetSums, start: int, stop: int, valued: bool) -> None:
    """The first row's value has all of Σ log P."""
    at, sets, records, logs = sums.at, sums.sets, sums.records, 0.0
    counts, expected = at.observed.counts, at.slope
    for i in range(0, stop, LANES):
        store(sums.log_odds, i, load(at.predictor, i) + load(sets.guess, i))
    _shift(sums, 0, stop, 0.0)
    for number in range(len(sets.cases)):
        first, end = sets.starts[number], sets.starts[number + 1]
        inverse, length = 1.0 / _transform(sums, number, first, end), _ROWS + _PAIR * (end - first)
        logs += math.log(inverse * sums.orders[number]) if valued else 0.0
        room, last = sets.rooms[number], sums.ends[number]
        place = room + _SHARE
        while place < last:
            _put(
                records,
                place,
                inverse * load(records, place),
                inverse * load(records, place + LANES),
            )
            place += length
        own = _ROWS
        for i in range(np.uint64(first), np.uint64(end)):
            mean, square, place = splat(0.0), splat(0.0), room
            while place < last:
                q = _get(records, place + own)
                part = _times(_get(records, place + _SHARE), q)
                mean, square, place = mean + part[0], square + _times(part, q)[0], place + length
            expected[i], sums.rest[i], place = total(mean), total(square), room + own
            while place < last:
                q = _get(records, place)
                _put(records, place, counts[i] * (q[0] - expected[i]), counts[i] * q[1])
                place += length
            own += _PAIR
    for i in range(0, stop, LANES):
        y, count, share = load(at.observed.responses, i), load(counts, i), load(expected, i)
        weight, d = count * absolute(share * (1.0 - share)), load(sums.log_odds, i)
        store(sums.rest, i, count * (share - load(sums.rest, i)) - weight)
        store(at.slope, i, y - count * share)
        store(at.weight, i, weight)
        likelier = log(maximum(load(sums.chance, i), load(sums.against, i))) if valued else d
        store(at.value, i, count * likelier - absolute(d) * where_greater(d, 0.0, count - y, y))
    at.value[0] += logs


def _coupling(sums: SetSums, direction: Floats, out: Floats) -> None:
    """Each root adds an outer product."""
    sets, records = sums.sets, sums.records
    for i in range(0, len(out), LANES):
        store(out, i, load(out, i) + load(sums.rest, i) * load(direction, i))
    for number in range(len(sets.cases)):
        first, end, place = (
            np.uint64(sets.starts[number]),
            np.uint64(sets.starts[number + 1]),
            sets.rooms[number],
        )
        while place < sums.ends[number]:
            real, imaginary, own = splat(0.0), splat(0.0), place + _ROWS
            for i in range(first, end):
                gap, own = _get(records, own), own + _PAIR
                real, imaginary = real + direction[i] * gap[0], imaginary + direction[i] * gap[1]
            along, place = _times(_get(records, place + _SHARE), (real, imaginary)), place + _ROWS
            for i in range(first, end):
                out[i] += total(_times(along, _get(records, place))[0])
                place += _PAIR


def compiled(starts: Ints, cases: Floats, sizes: Floats) -> Coupled:
    """The likelihood of sets whose rows start there, with so many cases and observations."""
    exact = np.maximum(cases, sizes - cases).astype(np.int64) + 1
    roots = np.minimum(exact // 2 + 1, _MOST_ROOTS)
    rooms = (roots + -roots % MOST_LANES) * (_ROWS // LANES + 2 * np.diff(starts))
    guess = np.pad(np.repeat(np.log(cases / (sizes - cases)), np.diff(starts)), (0, STRIDE))
    sets = Sets(starts, cases, exact, np.append(0, rooms.cumsum()), guess)
    return Coupled.of(_objective, _coupling, partial(SetSums.of, sets))
