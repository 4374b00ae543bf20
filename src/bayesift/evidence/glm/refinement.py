"""Decide how each model's posterior is described, and share out the effort.

Every model starts as Laplace's normal. It is refitted to the exact density, and where that is too
skewed for any normal, it becomes the proposal for weighted draws.
"""

import numpy as np

from bayesift.arrays import Bools, Floats
from bayesift.evidence.glm.approximations import Effects, Normals
from bayesift.evidence.glm.laplace import Laplace, ModelFits
from bayesift.evidence.glm.linear import ModelAverage
from bayesift.evidence.glm.samplers import draw, fit_normals
from bayesift.evidence.glm.target import Target, normal_effects, seconds_per_point
from bayesift.evidence.thinning import thinned_weights
from bayesift.model_list import ModelList

_SECONDS = 0.25  # for each stage, by the estimate of its cost
_MOST_DEPARTURE = 0.2  # of a posterior that a normal describes: that of 25 events
_FEWEST_DRAWS, _FEW_DRAWS, _MOST_DRAWS = 128, 2048, 2**18  # for a model; for all; for all
_POINTS_PER_FIT = 4  # by their costs
_TAIL = 1e-3  # the most probability that a sample stands for, only to save time
_FEWEST_MODELS, _MOST_MODELS, _MOST_DRAWN_MODELS = 16, 1024, 256


def plain_average(laplace: Laplace, fits: list[ModelFits], weights: Floats) -> ModelAverage:
    """Of Laplace's normals, over the models that have any weight."""
    noise = sum(weights[each.normals.models] @ each.noise for each in fits)
    effects = Effects.normal(np.asarray(noise))
    return _average(laplace, [each.normals for each in fits], weights, effects)


def _average(
    laplace: Laplace, batches: list[Normals], weights: Floats, effects: Effects
) -> ModelAverage:
    reported = [laplace.likelihood.reported(each, len(laplace.data.mass)) for each in batches]
    return ModelAverage(laplace, reported, weights, effects)


def refine(
    laplace: Laplace, models: ModelList, probabilities: Floats, seed: int
) -> tuple[ModelAverage, ModelAverage]:
    """The posterior, and Laplace's for the same models. A sample stands for the lighter ones."""
    order = np.argsort(-probabilities, kind="stable")  # so that the terms' order changes no draw
    models, whole = models[order], probabilities[order] / probabilities.sum()
    columns = np.append(np.diff(laplace.design.starts), 0)[models.members].sum(axis=1)
    size = len(laplace.data.base) + float(columns @ whole)
    affordable = _SECONDS / seconds_per_point(laplace, size)
    weights = _thinned(models, whole, min(affordable / (2 * size + 1), _MOST_MODELS))
    fits = _fits(laplace, models, weights > 0)
    if len(laplace.data.mass) and not laplace.likelihood.is_concave:
        # An effect may have two modes.
        plain = plain_average(laplace, fits, weights)
        return _average(laplace, plain.batches, weights, normal_effects(plain.effects.scale)), plain
    target, departures = Target(laplace, fits), np.zeros(len(models))
    batches = [_refit(target, each, departures) for each in fits]
    is_drawn, has_effects = departures > _MOST_DEPARTURE, len(laplace.data.mass) > 0
    stayed = all(np.array_equal(a.maps, b.normals.maps) for a, b in zip(batches, fits, strict=True))
    if stayed and not (is_drawn.any() or has_effects):  # The sample vouches for the rest.
        most = max(affordable / _POINTS_PER_FIT, int(np.searchsorted(whole.cumsum(), 1 - _TAIL)))
        rest = _thinned(models, whole * (weights == 0), most - int((weights > 0).sum()))
        fits += _fits(laplace, models, rest > 0)
        plain = plain_average(laplace, fits, np.where(weights > 0, whole, rest))
        return plain, plain

    most = min(affordable / (4 * _FEWEST_DRAWS), _MOST_DRAWN_MODELS)
    weights = weights * ~is_drawn + _thinned(models, weights * is_drawn, most)
    counts = _draw_counts(models, weights, departures, affordable, probabilities.sum()) * is_drawn
    rng, described = np.random.default_rng(seed), list[Normals]()
    for normals in (each.select(weights[each.models] > 0) for each in batches):
        for count in np.unique(own := counts[normals.models]).tolist():
            some = normals.select(own == count)
            described += draw(target, some, count, rng) if count else [some]
    plain = plain_average(laplace, fits, weights)
    effects = target.effects(described, weights) if has_effects else plain.effects
    return _average(laplace, described, weights, effects), plain


def quick_average(laplace: Laplace, models: ModelList) -> tuple[ModelAverage, Bools]:
    """With no draws, for models that each count alone; and which are left at their modes."""
    fits, departures = list(laplace.fits(models)), np.full(len(models), np.inf)
    target, groups = Target(laplace, fits), len(laplace.data.mass)
    normals = [] if groups else [_refit(target, each, departures) for each in fits]
    is_rough = departures > _MOST_DEPARTURE
    batches = [each.select(~is_rough[each.models]) for each in normals]
    batches += [each.normals.select(is_rough[each.normals.models]).at_centres() for each in fits]
    return _average(laplace, batches, np.ones(len(models)), Effects.none(groups)), is_rough


def _refit(target: Target, fits: ModelFits, departures: Floats) -> Normals:
    """The best normals. Note in `departures` how far each posterior is from its own.

    That is on the scale of 1/√E, which is both the skew and the sd of the log rate of E events. So
    besides the skew it counts few events, and a direction that few inform, as under separation.
    """
    (normals, skews), laplace = fit_normals(target, fits.normals), target.laplace
    widths = fits.widths / (1.5 * laplace.likelihood.link_function.scale)
    least = laplace.events**-0.5 * (normals.dimension > 0)
    departures[normals.models] = np.maximum(skews, widths).clip(least)
    return normals


def _fits(laplace: Laplace, models: ModelList, chosen: Bools) -> list[ModelFits]:
    """Of some models, with their places among all."""
    places = np.flatnonzero(chosen)
    fits = list(laplace.fits(models[places])) if len(places) else []
    for each in fits:
        each.normals.models[:] = places[each.normals.models]
    return fits


def _leading(models: ModelList, weights: Floats) -> Bools:
    """Whether each model is the heaviest that holds some term."""
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    members = models.members[order]
    first = np.unique(members, return_index=True)[1] // max(members.shape[1], 1)
    return np.isin(np.arange(len(weights)), order[np.unique(first)[:_MOST_DRAWN_MODELS]])


def _thinned(models: ModelList, weights: Floats, most: float) -> Floats:
    """About so many models, besides one for each term, so that none loses its posterior."""
    most, rest = int(max(most, _FEWEST_MODELS)), weights * ~_leading(models, weights)
    return weights - rest + thinned_weights(rest, most)


def _draw_counts(
    models: ModelList, weights: Floats, departures: Floats, affordable: float, effort: float
) -> Floats:
    """Powers of 2: more for a probable model, and for a skewed one, whose tails are long."""
    leading = _leading(models, weights)
    shares = weights + leading / (4 * max(leading.sum(), 1)) * (len(models) > 1)
    needed = _MOST_DRAWS * np.clip(departures / 2, 0.15, 1) ** 2
    wanted = shares * np.minimum(needed, max(affordable, _FEW_DRAWS)) * min(effort, 1)
    return 2 ** np.rint(np.log2(np.maximum(wanted, _FEWEST_DRAWS))).astype(int)
