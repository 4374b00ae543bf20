"""Fit a batch of models of one size, and describe their posteriors."""

import math
from typing import NamedTuple

from bayesift.arrays import Floats, Ints
from bayesift.kernels.glm.bends import bend
from bayesift.kernels.glm.density import unwhiten, whiten
from bayesift.kernels.glm.likelihoods import POISSON
from bayesift.kernels.glm.nuisance import settle_shape, shift_odds, shift_rates
from bayesift.kernels.glm.scorer import PENALISED, TABULATED, LaplaceScorer, log_bayes_factor, wald
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.glm.survey import Survey
from bayesift.kernels.jit import inlined, kernel, separate
from bayesift.kernels.reference import reference
from bayesift.kernels.simd import lane
from bayesift.kernels.table import look_up


class Posteriors(NamedTuple):
    """By model: the parameters are centre + Σ z·axis, and each group has some noise of its own.

    The z are independent, with mean 0 and variance 1. They are normal, except on bent axes. Here
    the candidates' coordinates are the coefficients of `Data.candidates`, not of the basis.
    """

    columns: Ints  # [model, candidate]
    mode: Floats  # [model, parameter]
    centre: Floats  # [model, parameter]
    axes: Floats  # [model, axis, parameter]; the last is for the doubt about g
    noise: Floats  # [model, group]: a variance
    lift: Floats  # [model, group]: under a log link, log E[exp(effect - its mode)]
    u: Floats  # [model]: E[1/(1 + g)] under a mixture of g-priors, else 0
    bent: Ints  # [model]: how many axes are
    detached: Ints  # [model]: how many of those are held by the prior, each at a wall of its own
    tangle: Floats  # [model]: see `bend`
    doubt: Floats  # [model]: the largest share of the prior's variance that a bent axis keeps
    bins: Floats  # [model, bent axis, row of its histogram, bin]


class Bending(NamedTuple):
    """Which models have their axes bent where that is needed, by their log weights."""

    depth: float  # They are less than this below the highest so far,
    floor: float  # and above this.


class Batch(NamedTuple):
    """What fits the models, and where their posteriors go."""

    scorer: LaplaceScorer
    survey: Survey
    out: Posteriors


@separate
def _shrink(data: Data, work: Work, vector: Floats, share: float, out: Floats) -> None:
    """Add to `out` a share of the vector's candidates, with the move that the base then makes."""
    groups, size = len(data.mass), len(vector) - len(data.mass)
    for i in range(len(vector)):
        is_candidate = i >= groups + len(data.base)
        work.step[i] = whiten(data, work, size, vector, i - groups) if is_candidate else 0.0
    unwhiten(data, work, size, work.step)
    for i in range(len(vector)):
        out[i] += share * work.step[i]


@separate
def _leave_basis(work: Work, own: Floats) -> None:
    for j in range(len(own) - 1, -1, -1):
        own[j] /= work.triangle[j, j]
        for i in range(j):
            own[i] -= work.triangle[j, i] * own[j]


@inlined
def _shrinkage(scorer: LaplaceScorer, size: int) -> tuple[float, float]:
    """The mean and the sd of u = 1/(1 + g)."""
    if scorer.rule != TABULATED:
        return 0.0, 0.0
    q, count = wald(scorer.data, scorer.work, size), size - len(scorer.data.base)
    if q < scorer.table.knee[count]:
        return 1.0, 0.0
    functions = look_up(scorer.table, count, q)
    u = min(lane(functions, 1), 1.0)
    return u, math.sqrt(max(lane(functions, 2) - u * u, 0.0))


@inlined
def _bend(data: Data, work: Work, survey: Survey, out: Posteriors, model: int) -> None:
    centre, axes, groups = out.centre[model], out.axes[model, :-1], len(data.mass)
    found = bend(data, work, survey, centre, axes, out.bins[model])
    out.bent[model], out.detached[model], out.tangle[model] = found
    for a in range(out.bent[model]):
        squares = 0.0
        for entry in axes[a, groups + len(data.base) :]:
            squares += entry * entry
        out.doubt[model] = max(out.doubt[model], data.precision * squares)


@inlined
def _shift_effects(data: Data, work: Work, out: Posteriors, model: int) -> None:
    centre, noise, shifts = out.centre[model], out.noise[model], out.lift[model]
    if data.kind >= POISSON:
        shift_rates(data, work, noise, shifts)
    else:
        shift_odds(data, work, len(centre) - len(noise), out.mode[model], noise, shifts)
    for group in range(len(noise)):
        centre[group] += shifts[group]
        shifts[group] = (shifts[group] + 0.5 * noise[group]) * data.lead


@inlined
def _describe(
    scorer: LaplaceScorer, survey: Survey, out: Posteriors, model: int, bending: bool
) -> None:
    data, work, centre, axes = scorer.data, scorer.work, out.centre[model], out.axes[model]
    groups, size, count = len(data.mass), len(axes) - 1, out.columns.shape[1]
    mode, first, log_shape = out.mode[model], len(centre) - count, work.parameters[groups]
    u, u_sd = _shrinkage(scorer, size)
    if data.lead and scorer.rule != PENALISED:
        log_shape = settle_shape(data, work, size)
    for j in range(count):
        out.columns[model, j] = work.held[j]
    for group in range(groups):
        out.noise[model, group] = 1.0 / work.group_weight[group]
    for i in range(len(centre)):
        centre[i] = mode[i] = work.parameters[i]
    for a in range(size):
        axes[a, groups + a] = 1.0
        unwhiten(data, work, a + 1, axes[a])
    if bending:
        _bend(data, work, survey, out, model)
    # Only under a log link is the shift cheap enough for all. A criterion's estimates never move.
    if groups and (bending or (data.kind >= POISSON and scorer.rule != PENALISED)):
        _shift_effects(data, work, out, model)
    if data.lead:
        centre[groups] += log_shape - work.parameters[groups]
    if u > 0.0:
        out.u[model] = u
        _shrink(data, work, centre, u_sd, axes[size])
        _shrink(data, work, centre, -u, centre)
        _shrink(data, work, mode, -u, mode)
        for a in range(size):
            _shrink(data, work, axes[a], math.sqrt(1.0 - u) - 1.0, axes[a])
    if u == 1.0:  # Where g is 0, no rounding may be left of the candidates.
        for i in range(first, len(centre)):
            centre[i] = mode[i] = 0.0
            for a in range(size):
                axes[a, i] = 0.0
    _leave_basis(work, centre[first:])
    _leave_basis(work, mode[first:])
    for a in range(size + 1):
        _leave_basis(work, axes[a, first:])


@kernel
def fit_batch(
    batch: Batch,
    columns: Ints,
    log_prior: Floats,
    bending: Bending,
    logs: Floats,
) -> int:
    """Put each model's log B in `logs`, and its posterior in batch.out unless that is empty.

    Returns the first model that has no mode, or -1.
    """
    own, highest = reference(batch), -math.inf
    scorer, survey, out = own.scorer, own.survey, own.out
    for model in range(len(columns)):
        logs[model] = log_bayes_factor(scorer, columns[model])
        if math.isnan(logs[model]):
            return model
        if len(out.centre) and logs[model] > -math.inf:
            height = logs[model] + log_prior[model]
            highest = max(highest, height)
            _describe(
                scorer, survey, out, model, height > max(highest - bending.depth, bending.floor)
            )
    return -1
