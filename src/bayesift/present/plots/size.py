"""The distribution of the number of terms, before and after the data."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayesift.arrays import Floats
from bayesift.model_list import ModelList
from bayesift.model_space import ModelSpace, SubsetSpace
from bayesift.model_space.counting import size_shares
from bayesift.posterior import Fit
from bayesift.present.plots.chart import BLUE, PRIOR_MARKS, WIDTH, Chart, legend_above

_ALL_UP_TO = 45
_TAIL = 1e-4  # the posterior probability that may lie beyond each end of the axis


class SizeChart(Chart):
    """`table` has `posterior` and `prior` by size. Of many sizes it keeps the plausible ones."""

    size = WIDTH, 3.4

    def __init__(self, post: Fit) -> None:
        posterior, space = post.size_distribution, post._problem.space
        prior, is_estimate = _prior(space)
        table = pd.DataFrame({"posterior": posterior, "prior": pd.Series(prior)}).fillna(0.0)
        first, last = 0, space.max_terms
        if last > _ALL_UP_TO:
            low, high = np.searchsorted(posterior.cumsum(), [_TAIL, 1 - _TAIL]).tolist()
            first, last = max(low - 5, 0), min(high + 5, last)
        self.table, self.mean = table.iloc[first : last + 1], post.inclusion.sum()
        self.prior_label = "prior (estimate)" if is_estimate else "prior"

    def _draw(self, ax: Axes) -> None:
        sizes = self.table.index
        bars = ax.bar(sizes, self.table["posterior"], color=BLUE)
        style = "-D" if len(sizes) <= 2 * _ALL_UP_TO else "-"
        (line,) = ax.plot(sizes, self.table["prior"], style, linewidth=1, **PRIOR_MARKS)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        ax.set(
            xlim=(sizes[0] - 0.7, sizes[-1] + 0.7),
            xlabel="Number of candidate terms in the model",
            ylabel="Probability",
        )
        legend_above(ax, {f"posterior (mean {self.mean:.1f})": bars, self.prior_label: line})


def _prior(space: ModelSpace) -> tuple[Floats, bool]:
    if isinstance(space, SubsetSpace):
        return size_shares(space.rules)
    models = ModelList.concatenate(list(space.batches(2**16)))
    return np.bincount(models.sizes, np.exp(space.log_prior(models))).astype(float), False
