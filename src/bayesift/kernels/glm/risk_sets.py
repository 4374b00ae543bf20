"""Cox's partial likelihood, in time that is linear in the rows.

With r = exp(d), ℓ = Σ events·d - Σ repeats·log q. Each *term* has its own q, a sum of r over a risk
set. Going back in time, rows join the risk set *step* by step, so every q comes from one running
sum: that before a time's events join, that after, or by Efron's rule a share of each.

With late entry, rows would also have to leave, and one great risk taken out of a sum would spoil
the rest. So there are many short running sums instead, and a term adds up several of them.
"""

from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.kernels.glm.coupled import Coupled
from bayesift.kernels.glm.objective import Coupling, Evaluation, Products
from bayesift.kernels.glm.rows import STRIDE, multiply
from bayesift.kernels.glm.special import FARTHEST
from bayesift.kernels.jit import inlined, kernel, separate
from bayesift.kernels.reference import reference
from bayesift.kernels.simd import (
    LANES,
    aligned_zeros,
    exp,
    lane,
    load,
    log,
    maximum,
    minimum,
    splat,
    store,
    total,
)

Places = NDArray[np.uint32]  # Unsigned, an index costs no test for wrapping around.
_STREAMS = 7


class Steps(NamedTuple):
    """The order in which risk sets form. Threads share it."""

    starts: Places  # of each run of steps, where the sum starts afresh; and the end
    rows: Places  # by step; empty if the steps are just the rows in order
    terms: Places  # by link, as are the next two: a term has a share of a step's sum
    sources: Places
    shares: Floats
    term_count: int  # of the terms
    repeats: Floats  # by term, and padded


class RiskSums(NamedTuple):
    """The state of the objective and the coupling."""

    at: Evaluation
    steps: Steps
    risk: Floats  # r, times the row's count
    totals: Floats  # q, by term
    bend: Floats  # repeats/q²
    by_term: Floats  # The rest is working memory.
    by_step: Floats
    by_row: Floats

    @classmethod
    def of(cls, steps: Steps, at: Evaluation) -> Self:
        """New memory, for one thread."""
        risk, by_row = aligned_zeros(2, len(at.value))
        totals, bend, by_term = aligned_zeros(3, len(steps.repeats))
        totals[:] = 1.0
        by_step = np.zeros(steps.starts[-1])
        return cls(at, steps, risk, totals, bend, by_term, by_step, by_row)


@inlined
def _link(out: Floats, count: int, to: Places, shares: Floats, values: Floats, of: Places) -> None:
    for i in range(count):
        out[i] = 0.0
    for link in range(len(shares)):
        out[to[link]] += shares[link] * values[of[link]]


@separate
def sum_at_risk(sums: RiskSums, values: Floats, out: Floats) -> None:
    """For each term, add up the rows' values over its risk set."""
    steps, running = sums.steps, sums.by_step
    starts, rows = steps.starts, steps.rows
    for run in range(len(starts) - 1):
        so_far = 0.0
        for i in range(starts[run], starts[run + 1]):
            so_far += values[rows[i]] if len(rows) else values[i]
            running[i] = so_far
    _link(out, steps.term_count, steps.terms, steps.shares, running, steps.sources)


@separate
def sum_while_at_risk(sums: RiskSums, values: Floats, out: Floats) -> None:
    """The transpose: for each row, add up the terms' values over its time at risk."""
    steps, jumps = sums.steps, sums.by_step
    starts, rows = steps.starts, steps.rows
    _link(jumps, len(jumps), steps.sources, steps.shares, values, steps.terms)
    for i in range(len(out) if len(rows) else 0):
        out[i] = 0.0
    for run in range(len(starts) - 1):
        so_far, first, end = 0.0, starts[run], starts[run + 1]
        for back in range(first, end):
            step = np.uint32(first + end - back - 1)
            so_far += jumps[step]
            if len(rows):
                out[rows[step]] += so_far
            else:
                out[step] = so_far


def _objective(sums: RiskSums, start: int, stop: int, valued: bool) -> None:
    """Past the range of `exp`, ℓ follows its tangent. The first row's value has all of Σ log q."""
    at, repeats, logs = sums.at, sums.steps.repeats, splat(0.0)
    for i in range(0, stop, LANES):
        inside = minimum(maximum(load(at.predictor, i), -FARTHEST), FARTHEST)
        store(sums.risk, i, load(at.observed.counts, i) * exp(inside))
    sum_at_risk(sums, sums.risk, sums.totals)
    for j in range(0, len(repeats), LANES):
        inverse = 1.0 / load(sums.totals, j)
        store(sums.by_term, j, load(repeats, j) * inverse)
        store(sums.bend, j, load(repeats, j) * inverse * inverse)
    for j in range(0, len(repeats) * valued, LANES):
        logs = logs + load(repeats, j) * log(load(sums.totals, j))
    sum_while_at_risk(sums, sums.by_term, sums.by_row)
    for i in range(0, stop, LANES):
        events, d = load(at.observed.responses, i), load(at.predictor, i)
        inside = minimum(maximum(d, -FARTHEST), FARTHEST)
        expected = load(sums.risk, i) * load(sums.by_row, i)
        store(at.value, i, events * inside + (events - expected) * (d - inside))
        store(at.slope, i, events - expected)
        store(at.weight, i, expected)
    at.value[0] -= total(logs)


def _coupling(sums: RiskSums, direction: Floats, out: Floats) -> None:
    """Each term takes away the outer product of its risk set's shares."""
    multiply(sums.risk, direction, sums.by_row)
    sum_at_risk(sums, sums.by_row, sums.by_term)
    multiply(sums.by_term, sums.bend, sums.by_term)
    sum_while_at_risk(sums, sums.by_term, sums.by_row)
    for i in range(0, len(out), LANES):
        store(out, i, load(out, i) - load(sums.risk, i) * load(sums.by_row, i))


class _ColumnSums(NamedTuple):
    """Working memory. The first three have a vector for each row, step and term."""

    sums: RiskSums
    by_row: Floats
    by_step: Floats
    by_term: Floats


@inlined
def _sum_columns(state: _ColumnSums, columns: Floats, first: int, count: int) -> None:
    """As `sum_at_risk` of r·x, with one of so many columns x in each lane."""
    sums, values, running, out = (
        state.sums,
        state.by_row,
        state.by_step,
        state.by_term[first // LANES],
    )
    steps, risk = sums.steps, sums.risk
    starts, rows, terms, sources, shares = (
        steps.starts,
        steps.rows,
        steps.terms,
        steps.sources,
        steps.shares,
    )
    for start in range(0, len(risk), STRIDE):
        for a in range(min(count - first, LANES)):
            column, lanes = columns[first + a, start:], values[start * LANES + a :]
            for i in range(STRIDE):
                lanes[i * LANES] = column[i]
    for run in range(len(starts) - 1):
        so_far = splat(0.0)
        for step in range(starts[run], starts[run + 1]):
            row = rows[step] if len(rows) else np.uint32(step)
            so_far = so_far + risk[row] * load(values, row * LANES)
            store(running, np.uint32(step) * LANES, so_far)
    for j in range(steps.term_count):
        store(out, j * LANES, splat(0.0))
    for link in range(len(shares)):
        place = terms[link] * LANES
        store(out, place, load(out, place) + shares[link] * load(running, sources[link] * LANES))


def _products(state: _ColumnSums, columns: Floats, count: int, out: Floats) -> None:
    """Each term takes away the outer product of its sums."""
    bend, terms = state.sums.bend, len(state.sums.bend)
    for first in range(0, count, LANES):
        _sum_columns(state, columns, first, count)
    for a in range(count):
        own = state.by_term[a // LANES, a % LANES :]
        for first in range(0, a + 1, LANES):
            others, s0, s1 = state.by_term[first // LANES], splat(0.0), splat(0.0)
            for pair in range(terms // 2):
                j = 2 * pair
                s0 = s0 + bend[j] * own[j * LANES] * load(others, j * LANES)
                s1 = s1 + bend[j + 1] * own[(j + 1) * LANES] * load(others, (j + 1) * LANES)
            for b in range(first, min(first + LANES, a + 1)):
                out[a, b] -= lane(s0 + s1, b - first)


class _Cox(Coupled):
    def bind_products(self, coupling: Coupling, room: int) -> Products:
        sums = coupling.state
        by_row, by_step = (aligned_zeros(LANES * len(each)) for each in (sums.risk, sums.by_step))
        by_term = aligned_zeros(-(-room // LANES), LANES * len(sums.bend))
        return Products.bind(_products, _ColumnSums(sums, by_row, by_step, by_term))


def compiled(runs: Ints, rows: Ints, links: Ints, shares: Floats, repeats: Floats) -> Coupled:
    """The likelihood, from each step's run and row, and from pairs of a term and a step."""
    starts = np.flatnonzero(np.diff(runs, prepend=-1, append=-1))
    # Neighbouring links add to the same sum, and each would wait for the last.
    order = np.argsort(np.arange(len(links)) % (len(links) // _STREAMS + 1), kind="stable")
    places = (each.astype(np.uint32) for each in (starts, rows, *links[order].T))
    padded = np.pad(repeats, (0, -len(repeats) % STRIDE))
    steps = Steps._make([*places, shares[order], len(repeats), padded])
    return _Cox.of(_objective, _coupling, partial(RiskSums.of, steps))


@kernel
def sums_at_risk(whole: RiskSums, values: Floats, out: Floats) -> None:
    """`sum_at_risk` for each of several vectors."""
    sums = reference(whole)
    for each in range(len(values)):
        sum_at_risk(sums, values[each], out[each])
