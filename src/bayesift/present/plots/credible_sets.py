"""Each term's inclusion along the columns, with the credible sets picked out."""

import itertools

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayesift.posterior import Fit
from bayesift.posterior.credible_sets import CredibleSet, set_table
from bayesift.present.document import probability_text
from bayesift.present.plots.chart import FAINT, GREY, PALETTE, PLAIN, WIDTH, Chart, legend_above
from bayesift.present.plots.names import short_names

_MOST_POINTS = 2000  # of terms in no set. The less probable would all lie on the axis.
_MOST_NAMED = 12  # sets in the legend
_MOST_TICKS, _LETTERS_ACROSS = 30, 60
_SHAPES = "osD^v"


class SetChart(Chart):
    """A point for each term, at its position among the candidates."""

    def __init__(self, post: Fit, sets: list[CredibleSet]) -> None:
        self.inclusion, self.names = post._outcome.tally.inclusion, post._problem.space.names
        self.sets = [each.terms for each in sets]
        table = set_table(post._problem.design, sets)
        leads = short_names((terms[0] for terms in table["terms"]), 20)
        self.labels = [
            f"{lead}{f' and {len(terms) - 1:,} more' * (len(terms) > 1)}: {probability_text(p)}"
            for lead, terms, p in zip(leads, table["terms"], table["probability"], strict=True)
        ]

    @property
    def size(self) -> tuple[float, float]:
        return WIDTH, 3.6 + 0.2 * (min(len(self.sets), _MOST_NAMED) // self._legend_columns)

    @property
    def _legend_columns(self) -> int:
        return 3 if max(map(len, self.labels), default=0) <= 26 else 2

    def _draw(self, ax: Axes) -> None:
        inclusion, count = self.inclusion, len(self.inclusion)
        rest = np.setdiff1d(np.argsort(-inclusion)[:_MOST_POINTS], [*itertools.chain(*self.sets)])
        (others,) = ax.plot(rest, inclusion[rest], "o", color=GREY, ms=3, mew=0, clip_on=False)
        entries = {}
        styles = zip(itertools.cycle(PALETTE), itertools.cycle(_SHAPES))
        for terms, label, (colour, shape) in zip(self.sets, self.labels, styles, strict=False):
            ax.vlines(terms, 0, inclusion[terms], color=FAINT, linewidth=0.8, zorder=1)
            (entries[label],) = ax.plot(
                terms,
                inclusion[terms],
                shape,
                color=colour,
                ms=6,
                mec="white",
                mew=0.5,
                clip_on=False,
            )
        named = dict(itertools.islice(entries.items(), _MOST_NAMED))
        if len(rest):
            named["in no set" if entries else "no credible set"] = others
        cut = f"{_MOST_NAMED} of {len(entries):,} sets" if len(entries) > _MOST_NAMED else None
        legend_above(ax, named, self._legend_columns, title=cut, alignment="left")
        margin = 0.5 + 0.01 * count
        ax.set(xlim=(-margin, count - 1 + margin), ylim=(0, 1.04), ylabel="Inclusion probability")
        if count <= _MOST_TICKS:
            names = short_names(self.names, 20)
            is_crowded = count * (1 + max(map(len, names))) > _LETTERS_ACROSS
            ax.set_xticks(range(count), names, rotation=90 * is_crowded, **PLAIN)
        else:
            ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            ax.xaxis.set_major_formatter("{x:,.0f}")
            ax.set_xlabel("Position among the candidate terms")
