"""Decide how each model's posterior is described, and share out the effort.

Every model starts as Laplace's normal. It is refitted to the exact density, and where that is too
skewed for any normal, it becomes the proposal for weighted draws.
"""

from typing import NamedTuple

import numpy as np

from bayesift.arrays import Bools, Floats
from bayesift.evidence.glm.approximations import Effects, Normals, WeightedDraws
from bayesift.evidence.glm.laplace import Laplace, ModelFits
from bayesift.evidence.glm.linear import ModelAverage
from bayesift.evidence.glm.samplers import draw, fit_normals, sigma_points
from bayesift.evidence.glm.target import Target, seconds_per_point
from bayesift.evidence.thinning import thinned_weights
from bayesift.model_list import ModelList

_SECONDS = 0.25  # for each stage, by the estimate of its cost
_MOST_DEPARTURE = 0.2  # of a posterior that a normal describes: that of 25 events
_FEWEST_DRAWS, _FEW_DRAWS, _MOST_DRAWS = 128, 2048, 2**18  # for a model; for all; for all
_FEWEST_MODELS, _MOST_DRAWN_MODELS = 16, 256


class Refined(NamedTuple):
    """The posterior over some models, and Laplace's for the same ones."""

    average: ModelAverage
    plain: ModelAverage


def plain_average(laplace: Laplace, fits: list[ModelFits], weights: Floats) -> ModelAverage:
    """Of Laplace's normals, over the models that have any weight."""
    noise = sum(weights[each.normals.models] @ each.noise for each in fits)
    effects = Effects.normal(np.asarray(noise))
    return ModelAverage(laplace, [each.normals for each in fits], weights, effects)


def refine(laplace: Laplace, models: ModelList, probabilities: Floats, seed: int) -> Refined:
    """Where time does not allow for every model, a sample carries the weight of the lighter."""
    order = np.argsort(-probabilities, kind="stable")  # so that the terms' order changes no draw
    models, probabilities = models[order], probabilities[order]
    whole, effort = probabilities / probabilities.sum(), min(float(probabilities.sum()), 1)
    columns = float(
        np.append(np.diff(laplace.design.starts), 0)[models.members].sum(axis=1) @ whole
    )
    affordable = _SECONDS / seconds_per_point(laplace, columns)
    weights = _thinned(models, whole, affordable / (2 * (columns + len(laplace.data.base)) + 1))
    fits = _fits(laplace, models, weights > 0)
    widest = max(each.noise.max(initial=0) for each in fits) ** 0.5
    target = Target(laplace, max(each.normals.columns.shape[1] for each in fits), widest)
    batches, departures, is_moved = [], np.zeros(len(models)), np.zeros(len(models), bool)
    for each in fits:
        normals, departures[each.normals.models], is_moved[each.normals.models] = _refit(
            target, each
        )
        batches.append(normals)
    is_skewed = departures > _MOST_DEPARTURE
    if not (is_moved.any() or is_skewed.any() or widest):  # The sample vouches for the rest.
        fits += _fits(laplace, models, weights == 0)
        return Refined(*[plain_average(laplace, fits, whole)] * 2)

    most = min(affordable / (4 * _FEWEST_DRAWS), _MOST_DRAWN_MODELS)
    weights = weights * ~is_skewed + _thinned(models, weights * is_skewed, most)
    counts = (
        _draw_counts(models, weights, departures, effort * affordable) * is_skewed * (weights > 0)
    )
    rng, described = np.random.default_rng(seed), list[Normals]()
    for normals in batches:
        for count in np.unique(own := counts[normals.models]).tolist():
            some = normals.select((own == count) & (weights[normals.models] > 0))
            described += draw(target, some, count, rng) if count else [some]
    described = [each for each in described if len(each)]
    plain = plain_average(laplace, fits, weights)
    effects = _effects(target, described, weights) if widest else plain.effects
    return Refined(ModelAverage(laplace, described, weights, effects), plain)


def quick_average(laplace: Laplace, models: ModelList) -> tuple[ModelAverage, Bools]:
    """With no draws, for models that each count alone; and which are left at their modes."""
    fits, is_rough, batches = list(laplace.fits(models)), np.ones(len(models), bool), []
    target = Target(laplace, max(each.normals.columns.shape[1] for each in fits))
    for each in fits:
        if not each.noise.size:
            normals, departures, _ = _refit(target, each)
            is_rough[normals.models] = departures > _MOST_DEPARTURE
            batches.append(normals.select(~is_rough[normals.models]))
        batches.append(each.normals.select(is_rough[each.normals.models]).at_centres())
    effects = Effects.none(len(laplace.data.mass))
    return ModelAverage(laplace, batches, np.ones(len(models)), effects), is_rough


def _refit(target: Target, fits: ModelFits) -> tuple[Normals, Floats, Bools]:
    """The best normals, how far each posterior departs from its own, and whether it has moved.

    A departure is on the scale of 1/√E, which is both the skew and the sd of the log rate of E
    events. So it also counts a direction that few events inform, as under separation.
    """
    normals, skews, is_moved = fit_normals(target, fits.normals)
    return (
        normals,
        np.maximum(skews, np.maximum(fits.widths / 1.5, target.laplace.events**-0.5)),
        is_moved,
    )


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
    first = np.unique(models.members[order], return_index=True)[1] // max(
        models.members.shape[1], 1
    )
    return np.isin(np.arange(len(weights)), order[np.unique(first)[:_MOST_DRAWN_MODELS]])


def _thinned(models: ModelList, weights: Floats, most: float) -> Floats:
    """About so many models, besides one for each term, so that none loses its posterior."""
    most, rest = int(max(most, _FEWEST_MODELS)), weights * ~_leading(models, weights)
    if np.count_nonzero(rest) <= most:
        return weights
    return weights - rest + thinned_weights(rest, most)


def _draw_counts(
    models: ModelList, weights: Floats, departures: Floats, affordable: float
) -> Floats:
    """Powers of 2: more for a probable model, and for a skewed one, whose tails are long."""
    leading = _leading(models, weights)
    shares = weights + leading / (4 * max(leading.sum(), 1)) * (len(models) > 1)
    needed = _MOST_DRAWS * np.clip(departures / 2, 0.15, 1) ** 2
    wanted = shares * np.minimum(needed, max(affordable, _FEW_DRAWS))
    return 2 ** np.rint(np.log2(np.maximum(wanted, _FEWEST_DRAWS))).astype(int)


def _effects(target: Target, batches: list[Normals], weights: Floats) -> Effects:
    for batch in batches:
        if isinstance(batch, WeightedDraws):
            count = min(batch.count // 2, 2 * _FEWEST_DRAWS)
            target.place_effects(batch, batch.resampled(count), np.full(count, 1 / count))
        else:
            target.place_effects(batch, *sigma_points(batch.dimension))
    return target.effects(batches, weights)
