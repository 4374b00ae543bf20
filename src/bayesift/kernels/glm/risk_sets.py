"""Cox's partial likelihood, in time that is linear in the rows.

With r = exp(d), ℓ = Σ events·d - Σ repeats·log q. Each *term* has its own q, a sum of r over a risk
set. Going back in time, rows join the risk set *step* by step, so every q comes from one running
sum: that after a time's events join, or by Efron's rule a share of it and of the one before.

With late entry, rows would also have to leave, and one great risk taken out of a sum would spoil
the rest. So there are many short *runs* of steps instead, and a term has *links* to several.
"""

import math
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.kernels.glm.coupled import Coupled
from bayesift.kernels.glm.objective import Coupling, Evaluation, Products
from bayesift.kernels.glm.rows import STRIDE, add, multiply
from bayesift.kernels.glm.special import FARTHEST, absolute
from bayesift.kernels.jit import inlined, kernel, separate
from bayesift.kernels.reference import reference
from bayesift.kernels.simd import (
    LANES,
    aligned_zeros,
    exp,
    lane,
    largest,
    load,
    log,
    maximum,
    splat,
    store,
    total,
)

Places = NDArray[np.uint32]  # Unsigned, an index costs no test for wrapping around.
_STREAMS = 7
_CACHED = 256  # terms whose vectors stay in the cache


class Steps(NamedTuple):
    """The order in which risk sets form. Threads share it."""

    rows: Places  # by step, as is the next; there is an even number
    carries: Floats  # 0 where a run starts, and else 1
    terms: Places  # by link, as are the next two: a term has a share of a step's sum
    sources: Places
    shares: Floats
    term_count: int
    repeats: Floats  # by term, and padded


class RiskSums(NamedTuple):
    """The state of the objective and the coupling. Each sum is held in a unit of its own."""

    at: Evaluation
    steps: Steps
    gains: Floats  # by step: its row's r, times its count
    carries: Floats  # These two are the steps' own, times the changes of unit.
    shares: Floats
    units: Floats  # by term, as are the next three: a logarithm
    totals: Floats  # q
    bend: Floats  # -repeats/q²
    by_term: Floats  # The rest is working memory.
    by_step: Floats

    @classmethod
    def of(cls, steps: Steps, at: Evaluation) -> Self:
        """New memory, for one thread."""
        gains, carries, by_step = np.zeros((3, len(steps.rows)))
        units, totals, bend, by_term = aligned_zeros(4, len(steps.repeats))
        totals[:] = 1.0
        return cls(
            at, steps, gains, carries, 0 * steps.shares, units, totals, bend, by_term, by_step
        )


@inlined
def _link(out: Floats, count: int, to: Places, shares: Floats, values: Floats, of: Places) -> None:
    for i in range(count):
        out[i] = 0.0
    for link in range(len(shares)):
        out[to[link]] += shares[link] * values[of[link]]


@inlined
def _two_steps(so_far: Any, carry: float, value: Any, next_carry: float, next_value: Any) -> Any:
    """A running sum after each of two steps. The second need not wait for the first."""
    return carry * so_far + value, (next_carry * carry) * so_far + (next_carry * value + next_value)


@separate
def sum_at_risk(sums: RiskSums, values: Floats, out: Floats) -> None:
    """For each term, add up r times the rows' values over its risk set."""
    steps, gains, carries, running = sums.steps, sums.gains, sums.carries, sums.by_step
    rows, so_far = steps.rows, 0.0
    for pair in range(len(rows) // 2):
        i, j = 2 * pair, 2 * pair + 1
        a, b = gains[i] * values[rows[i]], gains[j] * values[rows[j]]
        running[i], so_far = _two_steps(so_far, carries[i], a, carries[j], b)
        running[j] = so_far
    _link(out, steps.term_count, steps.terms, sums.shares, running, steps.sources)


@separate
def _add_while_at_risk(sums: RiskSums, values: Floats, out: Floats) -> None:
    """The transpose: add to each row its r times the terms' values over its time at risk."""
    steps, gains, carries, jumps = sums.steps, sums.gains, sums.carries, sums.by_step
    _link(jumps, len(jumps), steps.sources, sums.shares, values, steps.terms)
    rows, so_far, carry = steps.rows, 0.0, 0.0
    for pair in range(len(rows) // 2):
        i, j = np.uint32(len(rows) - 2 - 2 * pair), np.uint32(len(rows) - 1 - 2 * pair)
        later, so_far = _two_steps(so_far, carry, jumps[j], carries[j], jumps[i])
        out[rows[j]] += gains[j] * later
        out[rows[i]] += gains[i] * so_far
        carry = carries[i]


@separate
def _in_one_unit(sums: RiskSums, risks: Floats) -> None:
    """For predictors within the range of `exp`."""
    steps, at = sums.steps, sums.at
    rows, gains, carries, shares, units = (
        steps.rows,
        sums.gains,
        sums.carries,
        sums.shares,
        sums.units,
    )
    for i in range(0, len(risks), LANES):
        store(risks, i, load(at.observed.counts, i) * exp(load(at.predictor, i)))
    for i in range(len(rows)):
        gains[i] = risks[rows[i]]
    for own, given in ((carries, steps.carries), (shares, steps.shares)):
        for i in range(len(own)):
            own[i] = given[i]
    for j in range(len(units)):
        units[j] = 0.0


@separate
def _in_own_units(sums: RiskSums) -> None:
    """For any predictors, as under a monotone likelihood: a sum's unit is its greatest r."""
    steps, at, peaks, units, peak = sums.steps, sums.at, sums.by_step, sums.units, 0.0
    for i, row in enumerate(steps.rows):
        last = peak if steps.carries[i] else -math.inf
        peak = peaks[i] = max(last, at.predictor[row])
        sums.carries[i] = math.exp(last - peak)
        sums.gains[i] = at.observed.counts[row] * math.exp(at.predictor[row] - peak)
    for j in range(steps.term_count):
        units[j] = -math.inf
    for link, term in enumerate(steps.terms):
        units[term] = max(units[term], peaks[steps.sources[link]])
    for link, term in enumerate(steps.terms):
        sums.shares[link] = steps.shares[link] * math.exp(peaks[steps.sources[link]] - units[term])


def _objective(sums: RiskSums, start: int, stop: int, valued: bool) -> None:
    """The first row's value has all of Σ log q."""
    at, repeats, logs, reach = sums.at, sums.steps.repeats, splat(0.0), splat(0.0)
    for i in range(0, stop, LANES):
        reach = maximum(absolute(load(at.predictor, i)), reach)
        store(at.slope, i, splat(1.0))
        store(at.weight, i, splat(0.0))
    if largest(reach) < FARTHEST:
        _in_one_unit(sums, at.value)
    else:
        _in_own_units(sums)
    sum_at_risk(sums, at.slope, sums.totals)
    for j in range(0, len(repeats), LANES):
        inverse = 1.0 / load(sums.totals, j)
        store(sums.by_term, j, load(repeats, j) * inverse)
        store(sums.bend, j, 0.0 - load(repeats, j) * inverse * inverse)
    for j in range(0, len(repeats) * valued, LANES):
        logs = logs + load(repeats, j) * (log(load(sums.totals, j)) + load(sums.units, j))
    _add_while_at_risk(sums, sums.by_term, at.weight)
    add(at.observed.responses[0], -1.0, at.weight, at.slope)
    multiply(at.observed.responses[0], at.predictor, at.value)
    at.value[0] -= total(logs)


def _coupling(sums: RiskSums, direction: Floats, out: Floats) -> None:
    """Each term takes away the outer product of its risk set's shares."""
    sum_at_risk(sums, direction, sums.by_term)
    multiply(sums.by_term, sums.bend, sums.by_term)
    _add_while_at_risk(sums, sums.by_term, out)


@kernel
def sums_at_risk(whole: RiskSums, values: Floats, out: Floats) -> None:
    """`sum_at_risk` for each of several vectors."""
    sums = reference(whole)
    for each in range(len(values)):
        sum_at_risk(sums, values[each], out[each])


class _ColumnSums(NamedTuple):
    """Working memory, with a vector for each row, step and term."""

    sums: RiskSums
    by_row: Floats
    by_step: Floats
    by_term: Floats  # for each vector of columns


@inlined
def _sum_columns(state: _ColumnSums, columns: Floats, out: Floats) -> None:
    """As `sum_at_risk`, with one of some columns in each lane."""
    sums, steps, values, running = state.sums, state.sums.steps, state.by_row, state.by_step
    for start in range(0, columns.shape[1], STRIDE):
        for a in range(len(columns)):
            column, lanes = columns[a, start:], values[start * LANES + a :]
            for i in range(STRIDE):
                lanes[i * LANES] = column[i]
    rows, gains, carries, so_far = steps.rows, sums.gains, sums.carries, splat(0.0)
    for pair in range(len(rows) // 2):
        i, j = 2 * pair, 2 * pair + 1
        x, y = gains[i] * load(values, rows[i] * LANES), gains[j] * load(values, rows[j] * LANES)
        earlier, so_far = _two_steps(so_far, carries[i], x, carries[j], y)
        store(running, i * LANES, earlier)
        store(running, j * LANES, so_far)
    for j in range(steps.term_count):
        store(out, j * LANES, splat(0.0))
    terms, sources, shares = steps.terms, steps.sources, sums.shares
    for link in range(len(shares)):
        place = terms[link] * LANES
        store(out, place, load(out, place) + shares[link] * load(running, sources[link] * LANES))


def _products(state: _ColumnSums, columns: Floats, count: int, out: Floats) -> None:
    """Each term takes away the outer product of its sums."""
    bend, sums = state.sums.bend, state.by_term
    for first in range(0, count, LANES):
        _sum_columns(state, columns[first : min(first + LANES, count)], sums[first // LANES])
    for start in range(0, len(bend), _CACHED):
        weights = bend[start : start + _CACHED]
        for a in range(count):
            own = sums[a // LANES, start * LANES + a % LANES :]
            for first in range(0, a + 1, LANES):
                others, s0, s1 = sums[first // LANES, start * LANES :], splat(0.0), splat(0.0)
                for pair in range(len(weights) // 2):
                    j, k = 2 * pair, 2 * pair + 1
                    s0 = s0 + weights[j] * own[j * LANES] * load(others, j * LANES)
                    s1 = s1 + weights[k] * own[k * LANES] * load(others, k * LANES)
                for b in range(first, min(first + LANES, a + 1)):
                    out[a, b] += lane(s0 + s1, b - first)


class _Cox(Coupled):
    def bind_products(self, coupling: Coupling, room: int) -> Products:
        sums = coupling.state
        by_row, by_step = (aligned_zeros(LANES * len(each)) for each in (sums.at.value, sums.gains))
        if np.array_equal(sums.steps.rows, np.arange(len(sums.gains))):
            by_step = by_row  # Each step then overwrites just the row that it has read.
        by_term = aligned_zeros(-(-room // LANES), LANES * len(sums.bend))
        return Products.bind(_products, _ColumnSums(sums, by_row, by_step, by_term))


def compiled(runs: Ints, rows: Ints, links: Ints, shares: Floats, repeats: Floats) -> Coupled:
    """The likelihood, from each step's run and row, and from pairs of a term and a step."""
    if len(rows) % 2:  # Steps go in pairs. No term has a link to this one.
        runs, rows = np.append(runs, -1), np.append(rows, rows[-1] | 1)
    # Neighbouring links add to the same sum, and each would wait for the last.
    order = np.argsort(np.arange(len(links)) % (len(links) // _STREAMS + 1), kind="stable")
    terms, sources = np.ascontiguousarray(links[order].T, np.uint32)
    carries, padded = (
        1.0 * (np.diff(runs, prepend=-1) == 0),
        np.pad(repeats, (0, -len(repeats) % STRIDE)),
    )
    steps = Steps(
        rows.astype(np.uint32), carries, terms, sources, shares[order], len(repeats), padded
    )
    return _Cox.of(_objective, _coupling, partial(RiskSums.of, steps))
