"""Each term's probability of inclusion, beside its prior and its error."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesift.posterior import Fit
from bayesift.present.plots.chart import BLUE, GREY, PRIOR_MARKS, TermChart, legend_above
from bayesift.present.plots.names import Selection


class InclusionChart(TermChart):
    """The columns of `table` are `posterior`, `prior`, `lower` and `upper`."""

    def __init__(self, post: Fit, terms: Selection = None) -> None:
        inclusion, prior = post.inclusion, post.prior_inclusion
        is_bound = post.exactness == "certified"
        margin = post.inclusion_error * (1 if is_bound else 2)
        columns = {
            "posterior": inclusion,
            "prior": prior,
            "lower": (inclusion - margin).clip(0, 1),
            "upper": (inclusion + margin).clip(0, 1),
        }
        super().__init__(post, pd.DataFrame(columns), terms)
        self.prior_label = "prior (estimate)" if prior.attrs["estimate"] else "prior"
        self.error_label = "proven bounds" if is_bound else "± 2 standard errors"

    def _draw(self, ax: Axes) -> None:
        table, rows = self.table, np.arange(len(self.table))
        ax.axvline(0.5, color=GREY, linestyle=":", linewidth=1, zorder=0)
        entries: dict[str, object] = {
            "posterior": ax.barh(rows, table["posterior"], height=0.68, color=BLUE)
        }
        (entries[self.prior_label],) = ax.plot(table["prior"], rows, "D", **PRIOR_MARKS)
        if (table["upper"] > table["lower"]).any():
            margins = [table["posterior"] - table["lower"], table["upper"] - table["posterior"]]
            entries[self.error_label] = ax.errorbar(
                table["posterior"],
                rows,
                xerr=margins,
                fmt="none",
                color="black",
                linewidth=1,
                capsize=2,
                zorder=4,
            )
        self._name_rows(ax)
        ax.set(xlim=(0, 1), xlabel="Inclusion probability")
        legend_above(ax, entries)
