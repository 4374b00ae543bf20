"""Each term's probability of inclusion, beside its prior and its error."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesift.posterior import Fit
from bayesift.present.labels import labelled
from bayesift.present.plots.chart import (
    BLUE,
    GREY,
    ORANGE,
    Chart,
    legend_above,
    name_rows,
    size_for_rows,
)
from bayesift.present.plots.names import Selection, select, share_shown


@dataclass(frozen=True, eq=False)
class InclusionChart(Chart):
    """`table` has a row for each term, with `posterior`, `prior`, `lower` and `upper`."""

    table: pd.DataFrame
    prior_label: str
    error_label: str
    share_shown: str

    @classmethod
    def of(cls, post: Fit, terms: Selection = None) -> Self:
        inclusion, prior = post.inclusion, post.prior_inclusion
        is_bound = post.exactness == "certified"
        margin = post.inclusion_error * (1 if is_bound else 2)
        columns = {
            "posterior": inclusion,
            "prior": prior,
            "lower": (inclusion - margin).clip(0, 1),
            "upper": (inclusion + margin).clip(0, 1),
        }
        shown = select(inclusion, terms)
        return cls(
            labelled(post._problem.design, pd.DataFrame(columns).loc[shown]),
            "prior (estimate)" if prior.attrs["estimate"] else "prior",
            "proven bounds" if is_bound else "± 2 standard errors",
            share_shown(inclusion, shown),
        )

    @property
    def size(self) -> tuple[float, float]:
        return size_for_rows(list(self.table.index))

    def _draw(self, ax: Axes) -> None:
        table, rows = self.table, np.arange(len(self.table))
        ax.axvline(0.5, color=GREY, linestyle=":", linewidth=1, zorder=0)
        entries: dict[str, object] = {
            "posterior": ax.barh(rows, table["posterior"], height=0.68, color=BLUE)
        }
        (entries[self.prior_label],) = ax.plot(
            table["prior"],
            rows,
            "D",
            color=ORANGE,
            markersize=5,
            markeredgecolor="white",
            markeredgewidth=0.6,
            clip_on=False,
            zorder=3,
        )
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
        name_rows(ax, list(table.index))
        ax.set(xlim=(0, 1), xlabel="Inclusion probability", ylabel=self.share_shown)
        legend_above(ax, entries)
