"""Turn the fit at a model's mode into its log Bayes factor. All reach the solver by pointer."""

import math
from typing import NamedTuple

from bayesift.arrays import Floats, Ints
from bayesift.kernels.closure import Closure, call
from bayesift.kernels.glm.newton import find_mode
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.jit import inlined, kernel
from bayesift.kernels.simd import lane
from bayesift.kernels.table import Table, look_up


class Solver(Closure):
    """(columns, in_order): log B, which is -inf for dependent columns and NaN with no mode."""

    signature = "float64(int64[::1], boolean)"


class Newton(NamedTuple):
    """The state of `solve`."""

    data: Data
    work: Work
    integrated: int  # how many leading coordinates Laplace's method covers, at most
    per_column: float  # what each candidate column adds to log B
    origin: float  # the base model's log marginal likelihood


def solve(state: Newton, columns: Ints, in_order: bool) -> float:
    """Fit a model, and leave its mode and its Hessian's factor in the work."""
    value = find_mode(state.data, state.work, columns, in_order)
    return log_bayes_factor(state, value, len(columns))


@inlined
def log_bayes_factor(state: Newton, value: float, columns: int) -> float:
    """From the log density at the mode that the work holds, for a model of so many columns."""
    data, work = state.data, state.work
    if math.isfinite(value) and state.integrated >= 0:
        for a in range(min(len(data.base) + columns, state.integrated)):
            value -= math.log(work.factor[a, a])
        for weight in work.group_weight:
            value -= 0.5 * math.log(weight)
    return value + columns * state.per_column - state.origin


class WaldTable(NamedTuple):
    """The state of `solve_mixture`."""

    solver: Solver
    factor: Floats
    coordinates: Floats
    first: int  # of the candidates' coordinates
    table: Table  # log E[u^(k/2)·exp(-uQ/2)], E[u] and E[u²], for u = 1/(1 + g)
    shrinkage: Floats  # gets the last two


def solve_mixture(state: WaldTable, columns: Ints, in_order: bool) -> float:
    """Add the integral over g, which depends on the candidates' Wald statistic Q."""
    value: float = call(state.solver, columns, in_order)
    if not math.isfinite(value):
        return value
    count, q = len(columns), 0.0
    for a in range(state.first, state.first + count):
        entry = 0.0
        for b in range(a, state.first + count):
            entry += state.factor[b, a] * state.coordinates[b]
        q += entry * entry
    # The table is constant under its knee, but u is 1 there, which makes the function -Q/2.
    functions, below = look_up(state.table, count, q), max(state.table.knee[count] - q, 0.0)
    for power in range(2):
        state.shrinkage[power] = 1.0 if below else min(lane(functions, 1 + power), 1.0)
    return value + float(lane(functions, 0)) + below / 2


class TermSolver(NamedTuple):
    """The state of `score_terms`."""

    solver: Solver
    starts: Ints  # term j has the columns starts[j] : starts[j + 1]
    columns: Ints  # room for the largest model's


@inlined
def list_columns(state: TermSolver, terms: Ints) -> int:
    """Put the terms' columns in the state, and count them; -1 if there is no room."""
    count = 0
    for term in terms:
        for column in range(state.starts[term], state.starts[term + 1]):
            if count == len(state.columns):
                return -1
            state.columns[count] = column
            count += 1
    return count


def score_terms(state: TermSolver, terms: Ints, size: int) -> float:
    """For a `Scorer`."""
    count = list_columns(state, terms[:size])
    if count <= 0:
        return -math.inf if count else 0.0
    value: float = call(state.solver, state.columns[:count], False)
    return value


@kernel
def solve_all(
    solver: Solver,
    columns: Ints,
    in_order: bool,
    logs: Floats,
    held: Ints,
    sources: tuple[Floats, ...],
    copies: tuple[Floats, ...],
) -> int:
    """Find each model's log B, reorder its columns as they are `held`, and copy what the fit left.

    copies[i][model] gets a corner of the matrix sources[i]. Returns a model with no mode, or -1.
    """
    for model in range(len(columns)):
        logs[model] = call(solver, columns[model], in_order)
        if math.isnan(logs[model]):
            return model
        for j in range(columns.shape[1]):
            columns[model, j] = held[j]
        for i in range(len(sources) if logs[model] > -math.inf else 0):
            source, copy = sources[i], copies[i]
            for a in range(copy.shape[1]):
                for b in range(copy.shape[2]):
                    copy[model, a, b] = source[a, b]
    return -1
