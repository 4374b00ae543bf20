"""Each term's inclusion under several priors."""

import itertools
import math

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


def _changes(inclusion: pd.DataFrame) -> "pd.Series[bool]":
    is_in = inclusion >= HALF
    return is_in.any(axis=1) & ~is_in.all(axis=1)


class SensitivityChart(Chart):
    """A row for each term, and a mark for each setting, from a table of terms by settings."""

    def __init__(self, inclusion: pd.DataFrame, terms: Selection = None) -> None:
        """Of too many terms, those whose verdict changes have the first claim to a row."""
        shown = inclusion.loc[select(inclusion.max(axis=1) + _changes(inclusion), terms)]
        order = np.argsort(-shown.mean(axis=1).to_numpy(), kind="stable")
        self.inclusion, self.total = shown.iloc[order], len(inclusion)
        self._settings = short_names(inclusion.columns, most=60)
        self._legend_columns = 2 if max(map(len, self._settings)) <= _SHORT else 1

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
