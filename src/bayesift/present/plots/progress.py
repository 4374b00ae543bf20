"""How a search closed in on its best model."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesift.present.plots.chart import BLUE, ORANGE, WIDTH, Chart, legend_above


class ProgressChart(Chart):
    """Log posterior less the best model's, by evaluations: so far, and as each restart ends."""

    size = WIDTH, 3.6

    def __init__(self, trace: pd.DataFrame) -> None:
        """From `SearchResult.trace`."""
        trace, best = trace.set_index("evaluations"), trace["best"].max()
        ends = trace.drop_duplicates("restart", keep="last")
        self.so_far, self.restarts = trace["best"] - best, ends["log_posterior"] - best

    def _draw(self, ax: Axes) -> None:
        (line,) = ax.step(self.so_far.index, self.so_far, where="post", color=BLUE, linewidth=1.6)
        (ends,) = ax.plot(
            self.restarts.index, self.restarts, "o", color=ORANGE, ms=5, mew=0, alpha=0.8
        )
        # The first steps gain hundreds and the last ones fractions, and both should show.
        ax.set_yscale("symlog", linthresh=1, linscale=0.7, subs=range(2, 10))
        ax.yaxis.set_major_formatter(lambda y, _: f"{y:,.0f}".replace("-", "−"))
        lowest = np.min([-1, self.so_far.min(), self.restarts.min()])
        ax.set(
            xscale="log",
            xlim=(0.9, max(1.3 * self.so_far.index[-1], 12)),
            ylim=(1.4 * lowest, 0.25),
            xlabel="Models scored",
            ylabel="Log posterior, relative to\nthe best model found",
        )
        legend_above(ax, {"best so far": line, "end of a restart": ends})
