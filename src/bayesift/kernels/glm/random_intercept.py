"""The objective and the coupling of a likelihood whose groups' normal effects are integrated out.

The last extra is t = log σ, and σ has an exponential prior of mean 1. With F the log integrand, the
log integral has the gradient E[F'] and the Hessian E[F''] + Cov[F'], over the effect's posterior.

Those two terms would cancel to nothing in a large group. So the nodes are taken to follow the
posterior: u = u₀·exp(λ·δt) - Σ a·δd, where a is a row's weight over the integrand's, and λ the
prior's share of that. E[F''] is then Laplace's Hessian, and Cov[F'] a small correction.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats
from bayesift.kernels.closure import call
from bayesift.kernels.glm.groups import EFFECT, EXTRAS, MASS, SLOPE, WEIGHT, Groups, integrate
from bayesift.kernels.glm.objective import Compiled, Coupling, Evaluation, Normaliser, Objective
from bayesift.kernels.jit import inlined, separate
from bayesift.kernels.simd import LANES, aligned_zeros, load, root, splat, store, total


class Marginal(NamedTuple):
    """The state of the objective and of the coupling."""

    groups: Groups
    shares: Floats  # a, by row in order of group
    priors: Floats  # λ, by group
    last: Floats  # the latest predictors in that order, and then t
    weights: Floats  # by row in that order
    scores: Floats  # [field, node]: √p, f', and √p·(F' - E[F']) for each extra

    @classmethod
    def of(cls, groups: Groups) -> Self:
        """Around the groups' memory."""
        rows, scores = len(groups.order), (2 + len(groups.at.extras), groups.by_node.shape[1])
        by_group, last = np.zeros(len(groups.modes)), np.zeros(rows + 1)
        return cls(groups, np.zeros(rows), by_group, last, np.zeros(rows), aligned_zeros(*scores))


@inlined
def _mean_product(a: Floats, b: Floats, start: int, stop: int) -> float:
    result = splat(0.0)
    for i in range(start, stop, LANES):
        result = result + load(a, i) * load(b, i)
    return total(result)


@inlined
def _follow(state: Marginal, g: int, change: float) -> None:
    """Move a group's nodes by the change in the predictors, and by that in t."""
    groups, last = state.groups, state.last
    growth = math.exp(state.priors[g] * change)
    mode = growth * groups.modes[g]
    for row in range(groups.starts[g], groups.starts[g + 1]):
        predictor = groups.at.predictor[groups.order[row]]
        mode -= state.shares[row] * (predictor - last[row])
        last[row] = predictor
    groups.modes[g] = mode
    groups.steps[g] *= growth


@separate
def _add_extras(state: Marginal, g: int, mass: float, precision: float) -> tuple[float, float]:
    """Add a group's terms to the extras' derivatives, and leave their scores.

    Returns the integrand's mean weight, and the mean of ∂f'/∂t.
    """
    groups, scores = state.groups, state.scores
    at, by_node, t = groups.at, groups.by_node, len(groups.nodes.extras)
    start, stop = groups.blocks[g, 0] * LANES, groups.blocks[g, 1] * LANES
    chances, effects = by_node[MASS], by_node[EFFECT]
    for i in range(start, stop, LANES):
        store(chances, i, load(chances, i) * (1 / mass))
    information = _mean_product(chances, by_node[WEIGHT], start, stop)
    prior = state.priors[g] = precision / (precision + information)
    rest, bend, drift = information / (precision + information), splat(0.0), splat(0.0)
    for i in range(start, stop, LANES):
        p, u = load(chances, i), load(effects, i)
        slope, weight, z2 = load(by_node[SLOPE], i), load(by_node[WEIGHT], i), precision * u * u
        store(scores[0], i, root(p))
        store(scores[1], i, slope - precision * u)
        store(scores[2 + t], i, prior * u * slope + rest * (z2 - 1.0))
        bend = bend + p * (prior**2 * u * (u * weight - slope) + 2 * rest**2 * z2)
        drift = drift + p * u * (2 * precision - prior * (weight + precision))
    at.extra_weight[t, t] += total(bend)
    for e in range(t + 1):
        own, cross = by_node[EXTRAS + 2 * e] if e < t else scores[2 + t], splat(0.0)
        mean = _mean_product(chances, own, start, stop)
        at.extra_gradient[e] += mean
        for i in range(start, stop, LANES):
            store(scores[2 + e], i, load(scores[0], i) * (load(own, i) - mean))
        for f in range(e + 1):
            at.extra_weight[e, f] -= _mean_product(scores[2 + e], scores[2 + f], start, stop)
            at.extra_weight[e, f] += groups.extra_weight[e, f] / mass if e < t else 0.0
        for i in range(start, stop if e < t else start, LANES):
            cross = cross + load(chances, i) * load(effects, i) * load(
                by_node[EXTRAS + 2 * e + 1], i
            )
        at.extra_weight[t, e] += prior * total(cross)
    return precision + information, total(drift)


@separate
def _put_rows(state: Marginal, g: int, mass: float, weight: float, drift: float) -> None:
    """A group's slopes and weights. `slopes` is left with √p·(F' - E[F']), for the coupling."""
    groups, scores = state.groups, state.scores
    at, sums, slopes, t = groups.at, groups.sums, groups.slopes, len(groups.nodes.extras)
    first, stop, length = groups.blocks[g, 0], groups.blocks[g, 1], sums.shape[1]
    chances, roots, pulls, inverse = groups.by_node[MASS], scores[0], scores[1], 1 / mass
    for row in range(groups.starts[g], groups.starts[g + 1]):
        i, place, slope = groups.order[row], row * LANES, splat(0.0)
        at.weight[i] = state.weights[row] = total(load(sums, place)) * inverse
        a = state.shares[row] = at.weight[i] / weight
        for b in range(first, stop):
            own = load(slopes, b * length + place) - a * load(pulls, b * LANES)
            store(slopes, b * length + place, own)
            slope = slope + load(chances, b * LANES) * own
        mean = total(slope)
        at.value[i], at.slope[i] = 0.0, mean
        cross = load(sums, length + place) * (state.priors[g] * inverse)
        for b in range(first, stop):
            own = load(roots, b * LANES) * (load(slopes, b * length + place) - mean)
            store(slopes, b * length + place, own)
            cross = cross - own * load(scores[2 + t], b * LANES)
        at.cross_weight[t, i] = total(cross) + a * drift
    for e in range(t):
        whole = _mean_product(
            chances, groups.by_node[EXTRAS + 2 * e + 1], first * LANES, stop * LANES
        )
        for row in range(groups.starts[g], groups.starts[g + 1]):
            cross = load(sums[2 + e], row * LANES) * inverse
            for b in range(first, stop):
                cross = cross - load(slopes[b], row * LANES) * load(scores[2 + e], b * LANES)
            at.cross_weight[e, groups.order[row]] = total(cross) - state.shares[row] * whole


class Priors(NamedTuple):
    """The state of the normaliser."""

    at: Evaluation
    family: Normaliser


def _normaliser(state: Priors) -> float:
    at = state.at
    t, power, sd = len(at.extras) - 1, at.observed.prior_power, math.exp(at.extras[-1])
    at.extra_gradient[t] += power * (1 - sd)
    at.extra_weight[t, t] += power * sd
    own: float = call(state.family) if state.family.code else 0.0
    return own + power * float(at.extras[t] - sd)


def _objective(state: Marginal, start: int, stop: int, valued: bool) -> None:
    """For all rows. The first gets the whole value."""
    groups, at = state.groups, state.groups.at
    log_sd = at.extras[-1]
    sd, change, state.last[-1] = math.exp(log_sd), log_sd - state.last[-1], log_sd
    value, precision = 0.0, 1 / (sd * sd)
    for g in range(len(groups.modes)):
        _follow(state, g, change)
        peak, mass = integrate(groups, g, precision)
        value += peak + math.log(mass * groups.steps[g] / (sd * math.sqrt(2 * math.pi)))
        weight, drift = _add_extras(state, g, mass, precision)
        _put_rows(state, g, mass, weight, drift)
    at.value[0] = value


def _coupling(state: Marginal, direction: Floats, out: Floats) -> None:
    groups, shares, weights = state.groups, state.shares, state.weights
    order, slopes, sums = groups.order, groups.slopes, state.scores[0]
    length = slopes.shape[1]
    for g in range(len(groups.modes)):
        first, stop, pull = groups.starts[g], groups.starts[g + 1], 0.0
        low, high = groups.blocks[g, 0], groups.blocks[g, 1]
        for row in range(first, stop):
            pull += weights[row] * direction[order[row]]
        for b in range(low, high):
            own = splat(0.0)
            for row in range(first, stop):
                own = own + load(slopes, b * length + row * LANES) * direction[order[row]]
            store(sums, b * LANES, own)
        for row in range(first, stop):
            own = splat(0.0)
            for b in range(low, high):
                own = own + load(slopes, b * length + row * LANES) * load(sums, b * LANES)
            out[order[row]] -= total(own) + shares[row] * pull


class Integrated(Compiled):
    """A family's compiled functions, with the effects of so many groups integrated out."""

    family: Compiled
    groups: int

    @classmethod
    def of(cls, family: Compiled, groups: int) -> Self:
        """The family's objective must be concave in the predictor, with no coupling."""
        compiled = cls(_objective, _normaliser, _coupling)
        compiled.family, compiled.groups = family, groups
        return compiled

    def bind(self, at: Evaluation) -> tuple[Objective, Normaliser, Coupling]:
        state = Marginal.of(Groups.of(at, self.family, self.groups))
        normaliser = Normaliser.bind(_normaliser, Priors(at, self.family.bind(at)[1]))
        return Objective.bind(_objective, state), normaliser, Coupling.bind(_coupling, state)
