"""Which terms enter together, and which in place of each other."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesift.errors import InputError, check_choice
from bayesift.posterior import Fit
from bayesift.present.labels import labelled
from bayesift.present.plots.chart import GREY, PLAIN, WIDTH, Chart, name_rows
from bayesift.present.plots.names import Selection, select, share_shown, short_names
from bayesift.tally import SAMPLE_SIZE

_TERMS = 20
_SETTLED = 0.02  # A term this near to being always in, or always out, has little to be joint with.
# An odds ratio rests on its rarest cell. One that expects this few of the models that stand for
# the posterior, or of a sampler's effective draws, may get none, and the ratio would look infinite.
_FEW = 4
# Each measure's label, and the ends of its colour scale.
_MEASURES = {
    "doppelhofer_weeks": ("Log odds ratio\n← substitutes  |  complements →", -3, 3),
    "joint": ("Probability of both", 0, 1),
    "ley_steel": ("Odds of both against just one", 0, 10),
    "ley_steel_star": ("Probability of both, given at least one", 0, 1),
}


class JointnessChart(Chart):
    """`matrix` is symmetric, by terms, and NaN where the measure cannot be judged."""

    def __init__(
        self, post: Fit, terms: Selection = None, measure: str = "doppelhofer_weeks"
    ) -> None:
        check_choice("measure", measure, _MEASURES)
        inclusion = post.inclusion
        doubt = inclusion.where(inclusion < 0.5, 1 - inclusion)
        is_open = doubt > _SETTLED
        offered = inclusion[is_open] if terms is None and is_open.sum() > 1 else inclusion
        names = select(offered, terms, most=_TERMS)
        if len(names) < 2:
            raise InputError("Jointness is between pairs, so it needs at least two terms.")
        half = post.jointness(names)[measure].unstack().reindex(index=names, columns=names)
        matrix = half.fillna(half.T)
        if measure == "doppelhofer_weeks":
            draws = pd.Series(post._outcome.diagnostics.get("ess", np.inf), inclusion.index)
            support = draws[names].clip(upper=SAMPLE_SIZE).to_numpy()
            rarest = np.outer(doubt[names], doubt[names]) * np.minimum.outer(support, support)
            matrix = matrix.mask(rarest < _FEW)
        self.matrix, self.measure = labelled(post._problem.design, matrix), measure
        self.share_shown = share_shown(inclusion, names)

    @property
    def size(self) -> tuple[float, float]:
        em = mpl.rcParams["font.size"] / 72
        labels = 0.6 * em * max(map(len, short_names(self.matrix.index)))
        side = max(1.45 * em * len(self.matrix), 3.4)
        return max(WIDTH, side + labels + 1.7), side + 0.75 * labels + 0.6

    def _draw(self, ax: Axes) -> None:
        label, low, high = _MEASURES[self.measure]
        values, names = self.matrix.to_numpy()[1:, :-1], list(self.matrix.index)
        below = np.tri(len(values), dtype=bool)
        edges = np.arange(len(names)) - 0.5
        # Just past the ends, so that an infinite value is drawn as an extreme and not as a gap.
        cells = np.ma.masked_array(values.clip(low - 1, high + 1), ~below | np.isnan(values))
        mesh = ax.pcolormesh(
            edges, edges, cells, cmap="PuOr" if low else "Blues", vmin=low, vmax=high
        )
        rows, columns = np.nonzero(below & np.isnan(values))
        if len(rows):
            (marks,) = ax.plot(columns, rows, "x", color=GREY, markersize=4, markeredgewidth=0.7)
            ax.legend(
                [marks], ["too rare to judge"], loc="upper right", frameon=False, fontsize="small"
            )
        labels = short_names(names)
        name_rows(ax, labels[1:])
        ax.set_xticks(
            range(len(values)),
            labels[:-1],
            rotation=45,
            ha="right",
            rotation_mode="anchor",
            **PLAIN,
        )
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        ax.set_ylabel(self.share_shown)
        extend = "both" if low else "max" if high > 1 else "neither"
        ax.figure.colorbar(mesh, ax=ax, label=label, extend=extend, shrink=0.85)
