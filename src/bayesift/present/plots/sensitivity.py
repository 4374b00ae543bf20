"""Each term's inclusion under several priors."""

import itertools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesift.posterior.average import HALF
from bayesift.present.plots.chart import (
    FAINT,
    GREY,
    PALETTE,
    Chart,
    legend_above,
    name_rows,
    size_for_rows,
)
from bayesift.present.plots.names import Selection, select, short_names

_MARKERS = "os^DvPX"  # Seven against six colours, so that 42 settings all differ.
_SHORT = 32  # characters in a setting's name, up to which the legend has two columns


def draw(inclusion: pd.DataFrame, ax: Axes | None = None, terms: Selection = None) -> Axes:
    """Plot a table of inclusion probabilities, terms by settings.

    Examples
    --------
    >>> draw(pd.DataFrame({"Robust()": {"x": 0.4}, "BIC()": {"x": 0.7}})).get_xlabel()
    'Posterior inclusion probability'
    """
    return SensitivityChart.of(inclusion, terms).draw(ax)


def _changes(inclusion: pd.DataFrame) -> "pd.Series[bool]":
    is_in = inclusion >= HALF
    return is_in.any(axis=1) & ~is_in.all(axis=1)


@dataclass(frozen=True, eq=False)
class SensitivityChart(Chart):
    """A row for each term, and a mark for each setting."""

    inclusion: pd.DataFrame
    total: int  # of terms, shown or not

    @classmethod
    def of(cls, inclusion: pd.DataFrame, terms: Selection = None) -> Self:
        """Of too many terms, those whose verdict changes have the first claim to a row."""
        shown = inclusion.loc[select(inclusion.max(axis=1) + _changes(inclusion), terms)]
        order = np.argsort(-shown.mean(axis=1).to_numpy(), kind="stable")
        return cls(shown.iloc[order], len(inclusion))

    @property
    def _settings(self) -> list[str]:
        return short_names(self.inclusion.columns, most=60)

    @property
    def _legend_columns(self) -> int:
        return 2 if max(map(len, self._settings)) <= _SHORT else 1

    @property
    def size(self) -> tuple[float, float]:
        lines = math.ceil((len(self._settings) + 1) / self._legend_columns)
        return size_for_rows(list(self.inclusion.index), 0.8 + 0.19 * lines)

    def _draw(self, ax: Axes) -> None:
        table, rows = self.inclusion, np.arange(len(self.inclusion))
        changes = _changes(table).to_numpy()
        ax.axvline(0.5, color=GREY, linestyle=":", linewidth=1)
        ax.hlines(rows, table.min(axis=1), table.max(axis=1), color=GREY, linewidth=0.8)
        entries: dict[str, object] = {}
        styles = zip(itertools.cycle(PALETTE), itertools.cycle(_MARKERS), strict=False)
        for name, values, (colour, marker) in zip(
            self._settings, table.to_numpy().T, styles, strict=False
        ):
            (entries[name],) = ax.plot(
                values, rows, marker, color=colour, markerfacecolor="none", markeredgewidth=1.2
            )
        for row in rows[changes]:
            entries["verdict changes"] = ax.axhspan(
                row - 0.45, row + 0.45, color=FAINT, alpha=0.6, linewidth=0, zorder=0
            )
        name_rows(ax, list(table.index))
        ax.set(xlim=(-0.02, 1.02), xlabel="Posterior inclusion probability")
        if len(table) < self.total:
            ax.set_ylabel(f"{len(table):,} of {self.total:,} terms")
        legend_above(ax, entries, self._legend_columns)
