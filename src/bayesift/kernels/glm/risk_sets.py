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

from bayesift.arrays import Floats
from bayesift.kernels.glm.coupled import Coupled
from bayesift.kernels.glm.objective import Coupling, Evaluation, Products
from bayesift.kernels.glm.rows import cross_products, multiply
from bayesift.kernels.glm.special import FARTHEST
from bayesift.kernels.jit import kernel, separate
from bayesift.kernels.reference import reference
from bayesift.kernels.simd import (
    LANES,
    aligned_zeros,
    exp,
    load,
    log,
    maximum,
    minimum,
    splat,
    store,
    total,
)

Places = NDArray[np.uint32]  # Unsigned, an index costs no test for wrapping around.


class Steps(NamedTuple):
    """The order in which risk sets form. Threads share it."""

    starts: Places  # of each run of steps, where the sum starts afresh; and the end
    rows: Places  # by step; empty if the steps are just the rows in order
    before: Places  # by term: a step, or one past the last, whose sum is 0
    after: Places
    further: Places  # pairs of a term and a step whose sum it has too
    share: Floats  # of the sum after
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
        by_step = np.zeros(int(steps.starts[-1]) + 1)
        return cls(at, steps, risk, totals, bend, by_term, by_step, by_row)


@separate
def sum_at_risk(sums: RiskSums, values: Floats, out: Floats) -> None:
    """For each term, add up the rows' values over its risk set."""
    steps, running = sums.steps, sums.by_step
    starts, rows, before, after, share = (
        steps.starts,
        steps.rows,
        steps.before,
        steps.after,
        steps.share,
    )
    for run in range(len(starts) - 1):
        so_far = 0.0
        for i in range(starts[run], starts[run + 1]):
            so_far += values[rows[i]] if len(rows) else values[i]
            running[i] = so_far
    running[starts[-1]] = 0.0
    for j in range(len(share)):
        without = running[before[j]]
        out[j] = without + share[j] * (running[after[j]] - without)
    further = steps.further
    for pair in range(len(further)):
        out[further[pair, 0]] += running[further[pair, 1]]


@separate
def sum_while_at_risk(sums: RiskSums, values: Floats, out: Floats) -> None:
    """The transpose: for each row, add up the terms' values over its time at risk."""
    steps, jumps = sums.steps, sums.by_step
    starts, rows, before, after, share = (
        steps.starts,
        steps.rows,
        steps.before,
        steps.after,
        steps.share,
    )
    for i in range(len(jumps)):
        jumps[i] = 0.0
    for j in range(len(share)):
        jumps[before[j]] += values[j] - share[j] * values[j]
        jumps[after[j]] += share[j] * values[j]
    further = steps.further
    for pair in range(len(further)):
        jumps[further[pair, 1]] += values[further[pair, 0]]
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
    sums: RiskSums
    by_term: Floats  # [column, term]
    products: Floats


def _products(state: _ColumnSums, columns: Floats, count: int, out: Floats) -> None:
    """One pass for each column, where the coupling would take two."""
    sums = state.sums
    for a in range(count):
        multiply(sums.risk, columns[a], sums.by_row)
        sum_at_risk(sums, sums.by_row, state.by_term[a])
    cross_products(state.by_term, sums.bend, 0, count, state.products)
    for a in range(count):
        for b in range(a + 1):
            out[a, b] -= state.products[a, b]


class _Cox(Coupled):
    def bind_products(self, coupling: Coupling, room: int) -> Products:
        by_term = aligned_zeros(room, len(coupling.state.bend))
        return Products.bind(
            _products, _ColumnSums(coupling.state, by_term, np.zeros((room, room)))
        )


def compiled(steps: Steps) -> Coupled:
    """The likelihood of these risk sets."""
    return _Cox.of(_objective, _coupling, partial(RiskSums.of, steps))


@kernel
def sums_at_risk(whole: RiskSums, values: Floats, out: Floats) -> None:
    """`sum_at_risk` for each of several vectors."""
    sums = reference(whole)
    for each in range(len(values)):
        sum_at_risk(sums, values[each], out[each])
