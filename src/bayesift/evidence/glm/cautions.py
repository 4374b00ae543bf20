"""What the summary adds where a family or its prior may not suit the data."""

import numpy as np

from bayesift.arrays import Floats
from bayesift.evidence.glm.likelihood import Likelihood, sizes
from bayesift.evidence.glm.linear import ModelAverage
from bayesift.evidence.glm.mixture import LaplaceMixture
from bayesift.priors.base import Criterion, Dimensions

_OVERDISPERSED, _CLEARLY = 1.25, 4.0  # Pearson's statistic over its mean, and its z-score
_DOUBT = 0.08  # the share of its prior variance that a coefficient keeps if it is barely bounded
_SMALL_GROUP = 10  # Fixed effects of this many binary rows bias the rest by about a tenth.
_MANY_EFFECTS = 5  # Fewer base columns are no case of that bias, only of few rows.


def cautions(mixture: LaplaceMixture) -> list[str]:
    """The family's words on its extras, and each caution that applies."""
    laplace, average = mixture.laplace, mixture.average
    medians: Floats = np.empty(0)
    notes = []
    if average.extras:
        found = average.mixtures(average.extra_functions()).quantiles(np.array([0.5, 0.025, 0.975]))
        medians, limits = (
            found[:, 0],
            None if isinstance(laplace.prior, Criterion) else found[:, 1:],
        )
        notes = laplace.likelihood.on_extras(laplace.design, medians, limits)
    return [
        *notes,
        *_on_dispersion(mixture.plain, medians),
        *(_on_separation(average) if laplace.has_density else ()),
        *_on_small_groups(laplace.dimensions, laplace.likelihood),
    ]


def _on_dispersion(plain: ModelAverage, extras: Floats) -> list[str]:
    """By Pearson's statistic at the mode of the most probable model."""
    design, likelihood = plain.laplace.design, plain.laplace.likelihood
    is_best = np.arange(len(plain.weights)) == plain.weights.argmax()
    rows, best = design.rows(), plain.reweighted(1.0 * is_best)
    if likelihood.is_proportion and rows.trials.max() == 1:
        return []
    mean = likelihood.link_function.inverse(best.centres(best.predictors(rows)))
    if (variance := likelihood.variance(mean, extras)) is None:
        return []
    y, count = likelihood.encode(rows.response, sizes(rows))[:2]
    variance, repeats = np.maximum(variance / count, 1e-300), rows.frequencies
    squares, total = (y - mean) ** 2 / variance, float(repeats.sum())
    degrees = total - len(design.base_names) - len(best.held)
    # In judging whether the excess is clear, a row that expects under one event counts only that
    # much. An early event ends its own person-time, so its square is vast under the true model.
    events = variance * count**2 if likelihood.is_discrete else np.inf
    shares = np.minimum(events, 1)
    kurtosis = 1 / events + 6 * np.exp(-extras).sum() / count  # as for a gamma of that log shape
    excess = repeats @ (shares * (squares - degrees / total))
    is_clear = excess > _CLEARLY * np.sqrt(repeats @ (shares**2 * (2 + kurtosis)))
    if degrees < 1 or not is_clear or (ratio := repeats @ squares / degrees) < _OVERDISPERSED:
        return []
    remedy = likelihood.remedy_for_overdispersion
    if likelihood.is_discrete and rows.response.max() == 1 and "offset" in design.companions:
        remedy = "In follow-up, the rate may change with time: split it, and add a term for time."
    return [
        f"The {'counts' if likelihood.is_discrete else 'amounts'} are overdispersed: their "
        f"variance is {ratio:,.1f} times what the most probable model allows, so noise terms look "
        f"important and intervals are too narrow. {remedy}"
    ]


def _on_separation(average: ModelAverage) -> list[str]:
    share = 0.0
    for batch in average.drawn:
        kept = np.linalg.svdvals(batch.matched.prior[:, 1:]).max(axis=1, initial=0) ** 2
        share += average.weights[batch.models] @ (kept > _DOUBT)
    if share < 0.1:
        return []
    return [
        "The data bound some coefficients weakly or on one side only, as with separation or a "
        "level with no events. Their sizes depend on the prior, and Laplace's Bayes factors are "
        "rougher than usual. Predictions, intervals and draws allow for the skewed posterior."
    ]


def _on_small_groups(dimensions: Dimensions, likelihood: Likelihood) -> list[str]:
    """Neyman and Scott's bias, which no number of groups averages out."""
    columns = dimensions.base
    size = dimensions.observations / columns
    if not likelihood.is_proportion or columns < _MANY_EFFECTS or size >= _SMALL_GROUP:
        return []
    return [
        f"There are only {size:.2g} binary observations for each column in `always`. That "
        "exaggerates the other coefficients, at least twofold for pairs, and noise terms look "
        "important. For matched sets with one case each, family='poisson' on a 0/1 response is "
        "conditional logistic regression, and its rate ratios are the odds ratios. Otherwise "
        "family='gaussian' has no such bias, on the scale of probabilities."
    ]
