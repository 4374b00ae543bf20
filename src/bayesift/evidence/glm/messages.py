"""What is said when a fit has no mode, and what the summary adds about one that has."""

import numpy as np

from bayesift.arrays import Floats
from bayesift.design import Design
from bayesift.errors import InputError, listing
from bayesift.evidence.glm.coordinates import Coordinates
from bayesift.evidence.glm.likelihood import Likelihood, sizes
from bayesift.evidence.glm.means import mean_matrix
from bayesift.evidence.glm.mixture import LaplaceMixture
from bayesift.evidence.glm.sample import Sample
from bayesift.priors import GPrior
from bayesift.priors.base import Prior

_OVERDISPERSED, _CLEARLY = 1.25, 4.0  # Pearson's statistic over its mean, and its z-score
_DOUBT = 0.08  # the share of its prior variance that a coefficient keeps if it is barely bounded


def _cause(design: Design, likelihood: Likelihood, names: list[str]) -> str:
    subject, response = listing(names, most=20), repr(design.response_name)
    if not likelihood.is_discrete:
        return f"The response {response} is fitted exactly by {subject}"
    rows = "only one outcome" if likelihood.is_proportion else "only zeros"
    return f"There is separation by {subject}, which marks off rows where {response} has {rows}"


def base_has_no_mode(design: Design, sample: Sample) -> InputError:
    """The error for a base model whose likelihood rises without end."""
    likelihood, names = sample.likelihood, [term.name for term in design.always]
    group = Coordinates.of(design, most_dense_groups=0).group_of(sample.base)
    means = np.bincount(group, sample.count * sample.y) / np.bincount(group, sample.count)
    alike = int(((means == 0) | ((means == 1) & likelihood.is_proportion)).sum())
    levels = f" ({alike:,} of the {len(means):,} levels)" if alike else ""
    return InputError(
        f"{_cause(design, likelihood, names or ['the offset'])}{levels}. Terms in `always` have "
        "flat priors, so the base model then has no posterior. Leave out those rows, or make the "
        "term a candidate."
    )


def model_has_no_mode(
    design: Design, likelihood: Likelihood, prior: Prior, names: list[str]
) -> InputError:
    """The error for the fewest columns whose fit did not converge."""
    if not likelihood.is_discrete:
        remedy = "This usually means that a column was computed from the response: leave it out."
    elif isinstance(prior, GPrior):
        remedy = f"{prior} is too weak to hold the coefficients. Use a smaller g, as in GPrior()."
    else:
        remedy = f"{prior} needs a maximum. Use GPrior(), under which a mode still exists."
    return InputError(
        f"{_cause(design, likelihood, names)}, so the likelihood has no maximum. {remedy}"
    )


def on_shape(design: Design, mixture: LaplaceMixture, quantiles: Floats) -> str:
    """The shape, from its limits and median, and what it means."""
    low, median, high = quantiles
    interval = f" (95% interval {low:.3g} to {high:.3g})" if mixture.log_shapes[1].any() else ""
    variance = "mean + mean²/shape" if mixture.likelihood.is_discrete else "mean²/shape"
    if weights := design.companions.get("weights"):
        variance += f", divided by {weights!r}"
    return f"The shape is about {median:.3g}{interval}. The variance is {variance}."


def notes(design: Design, mixture: LaplaceMixture) -> list[str]:
    """Sentences on overdispersion and on separation."""
    return [*_on_dispersion(design, mixture), *_on_separation(mixture)]


def _on_dispersion(design: Design, mixture: LaplaceMixture) -> list[str]:
    """By Pearson's statistic in the most probable model."""
    likelihood, rows = mixture.likelihood, design.rows()
    if not likelihood.remedy_for_overdispersion or (
        likelihood.is_proportion and rows.trials.max() == 1
    ):
        return []
    best = mixture.only(1.0 * (np.arange(len(mixture.weights)) == mixture.weights.argmax()))
    mean = mean_matrix(likelihood, best, rows)[:, 0]
    y, count = likelihood.encode(rows.response, sizes(rows))[:2]
    variance = np.maximum(likelihood.variance(mean, 1.0) / count, 1e-100)
    squares, repeats = (y - mean) ** 2 / variance, rows.frequencies
    degrees = float(repeats.sum()) - len(design.base_names) - len(best.held)
    # To be sure, a row that expects under one event counts only that much. In person-time, an
    # early event ends its own exposure, and so has a vast square however right the model is.
    spread = variance * count**2
    shares = np.minimum(spread, 1)
    excess = repeats @ (shares * (squares - degrees / repeats.sum()))
    noise = float(np.sqrt(repeats @ (shares**2 * (2 + 1 / spread))))
    statistic = repeats @ squares
    if degrees < 1 or statistic < _OVERDISPERSED * degrees or excess < _CLEARLY * noise:
        return []
    return [
        f"The counts are overdispersed: their variance is {statistic / degrees:,.1f} times what "
        "the most probable model allows, so noise terms look important and intervals are too "
        f"narrow. {likelihood.remedy_for_overdispersion}"
    ]


def _on_separation(mixture: LaplaceMixture) -> list[str]:
    groups = mixture.linear.groups
    share = sum(mixture.weights[rows] @ (p.doubt > _DOUBT) for rows, p in groups)
    if share < 0.1:
        return []
    return [
        "The data bound some coefficients weakly or on one side only, as with separation or a "
        "level with no events. Their sizes depend on the prior, and Laplace's Bayes factors are "
        "rougher than usual. Predictions, intervals and draws allow for the skewed posterior."
    ]
