"""What the summary adds where a family or its prior may not suit the data."""

import numpy as np

from bayesift.evidence.glm.likelihood import Likelihood
from bayesift.evidence.glm.linear import ModelAverage
from bayesift.evidence.glm.mixture import LaplaceMixture
from bayesift.priors.base import Criterion, Dimensions

_DOUBT = 0.08  # the share of its prior variance that a coefficient keeps if it is barely bounded
_SMALL_GROUP = 10  # Fixed effects of this many binary rows bias the rest by about a tenth.
_MANY_EFFECTS = 5  # Fewer base columns are no case of that bias, only of few rows.


def cautions(mixture: LaplaceMixture) -> list[str]:
    """The family's words on its extras, and each caution that applies."""
    laplace, average = mixture.laplace, mixture.average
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
        *(on_separation(average) if laplace.has_density else ()),
        *on_small_groups(laplace.dimensions, laplace.likelihood),
    ]


def on_separation(average: ModelAverage) -> list[str]:
    """That the prior, and not the data, bounds some coefficients, if it does."""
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


def on_small_groups(dimensions: Dimensions, likelihood: Likelihood) -> list[str]:
    """Neyman and Scott's bias, which no number of groups averages out."""
    columns = dimensions.base / likelihood.predictor_count
    if not likelihood.is_proportion or columns < _MANY_EFFECTS:
        return []
    if (size := dimensions.observations / columns) >= _SMALL_GROUP:
        return []
    return [
        f"There are only {size:.2g} observations for each column in `always`. That "
        "exaggerates the other coefficients, at least twofold for pairs, and noise terms look "
        "important. Conditional logistic regression has no such bias: for a binary response, "
        "use the logit link and the default prior, and name the groups with strata(column)."
    ]
