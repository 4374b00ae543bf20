"""What is said when a fit has no mode."""

import numpy as np

from bayesift.design import Design
from bayesift.errors import InputError, listing
from bayesift.evidence.glm.likelihood import Likelihood
from bayesift.evidence.glm.merged import MergedRows
from bayesift.priors import GPrior
from bayesift.priors.base import Prior


def cause(design: Design, likelihood: Likelihood, names: list[str]) -> str:
    """What some columns do that leaves the likelihood without a maximum."""
    subject, response = listing(names, most=20), repr(design.response_name)
    if not likelihood.is_discrete:
        return f"The response {response} is fitted exactly by {subject}"
    rows = "has only one outcome" if likelihood.is_proportion else "has only zeros"
    rows = likelihood.separated_in_words or rows
    return f"There is separation by {subject}, which marks off rows where {response} {rows}"


def base_has_no_mode(design: Design, merged: MergedRows) -> InputError:
    """The error for a base model whose likelihood rises without end."""
    likelihood, names = merged.likelihood, [term.name for term in design.always]
    groups = design.reduction.group_root.sign()
    group = np.rint(merged.base @ (groups @ np.arange(groups.shape[1]))).astype(int)
    means = np.bincount(group, merged.counts * merged.y[:, 0]) / np.bincount(group, merged.counts)
    alike = int(((means == 0) | ((means == 1) & likelihood.is_proportion)).sum())
    levels = f" ({alike:,} of the {len(means):,} levels)" if alike else ""
    return InputError(
        f"{cause(design, likelihood, names or ['the offset'])}{levels}. Terms in `always` have "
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
        remedy = f"{prior} is too weak to hold the coefficients. Use a smaller g, or the default."
    else:
        remedy = f"{prior} needs a maximum. Under the default GPrior a mode still exists."
    return InputError(
        f"{cause(design, likelihood, names)}, so the likelihood has no maximum. {remedy}"
    )
