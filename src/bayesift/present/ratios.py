"""The summary's table of exponentiated coefficients: odds ratios, rate ratios and the like."""

import math

import numpy as np
import pandas as pd

from bayesift.arrays import Floats
from bayesift.posterior.average import JointPosterior, Single
from bayesift.posterior.coefficients import column_index
from bayesift.present.document import Block, Heading, TextTable, number_text

_LEAST_EFFECT = 1e-10


def ratio_text(log: float) -> str:
    """Near 1 it takes more digits, since a column in dollars may have a sure ratio of 1.0002."""
    if _LEAST_EFFECT < abs(log) < 0.01:
        return f"{math.exp(log):.{1 - math.floor(math.log10(abs(log)))}f}"
    return "" if math.isnan(log) else number_text(math.exp(min(log, 700)))


def _limits_if_included(distribution: JointPosterior, names: "pd.Index[str]") -> list[Floats]:
    """NaN for a column that is too improbable to be in the mixture."""
    held = column_index(distribution.problem.design)[distribution.mixture.columns]
    chosen = held.isin(names)
    held, marginals = held[chosen], distribution.mixture.marginals(chosen)
    limits = (marginals.quantile(np.full(len(held), tail)) for tail in (0.025, 0.975))
    return [pd.Series(limit, held).reindex(names).to_numpy() for limit in limits]


def ratios(distribution: JointPosterior, coefficients: pd.DataFrame) -> list[Block]:
    """For a table's coefficients after the intercept, if the link gives their ratios a name."""
    name = distribution.problem.settings.family.ratio_name
    design = distribution.problem.design
    table = coefficients.iloc[design.intercepts * design.has_intercept :]
    if name is None or table.empty:
        return []
    title = f"{name.capitalize()}s for one unit of each column"
    is_single = isinstance(distribution, Single)
    headers = [name if is_single else "averaged", "2.5%", "97.5%"]
    columns = [table[each].to_numpy() for each in ("mean", "lower", "upper")]
    if is_single:
        title += ", if this model is the true one"
    else:
        title += " (the average counts 1 where a model lacks the term)"
        headers += ["if included", "2.5% if included", "97.5% if included"]
        columns += [
            table["mean_if_included"].to_numpy(),
            *_limits_if_included(distribution, table.index),
        ]
    cells = pd.DataFrame(np.column_stack(columns), columns=headers).map(ratio_text)
    cells.insert(0, "column", table.index)
    return [Heading(title), TextTable(cells, left=("column",))]
