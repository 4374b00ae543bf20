"""Whether a sampler's chains have settled, and agree."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bayesift.arrays import Floats
from bayesift.errors import InputError, listing
from bayesift.posterior import Fit
from bayesift.present.plots.chart import FAINT, GREY, PALETTE, PLAIN, WIDTH, Chart, legend_above
from bayesift.present.plots.names import select, short_names

_SIZE = (WIDTH, 3.4)
_SETTLING = 0.03  # the share of a run whose wild first estimates may leave the axes


def has_chains(post: Fit) -> bool:
    """Whether the method left traces."""
    return "trace_steps" in post._outcome.diagnostics


def _diagnostics(post: Fit) -> dict[str, Any]:
    if not has_chains(post):
        raise InputError(
            f"This result is {post.exactness}, and has no chains to plot. "
            "Fit with method=Sample() to get some."
        )
    return post.diagnostics


def _plot_chains(ax: Axes, x: Floats, chains: Floats, **style: Any) -> dict[str, object]:
    """Draw a series for each chain, and return legend entries while colours can tell them apart."""
    lines: list[Line2D] = []
    for values, colour in zip(chains, itertools.cycle(PALETTE), strict=False):
        lines += ax.plot(x, values, color=colour, **style)
    if len(lines) > len(PALETTE):
        return {f"each of {len(lines)} chains": lines[0]}
    return {f"chain {number}": line for number, line in enumerate(lines, 1)}


def _label_steps(ax: Axes, steps: Floats) -> None:
    ax.set(xlim=(0, steps[-1]), xlabel="Steps of each chain after burn-in")
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter("{x:,.0f}")


class ConvergenceChart(Chart):
    """`estimates`, chains by steps, are each chain's running estimates of one term's inclusion."""

    size = _SIZE

    def __init__(self, post: Fit, term: str | None = None) -> None:
        record, inclusion = _diagnostics(post), post.inclusion
        traced = list(inclusion.index[record["trace_terms"].astype(int)])
        (name,) = select(inclusion, [traced[0] if term is None else term])
        if name not in traced:
            raise InputError(
                f"Only the terms with the largest errors were traced: {listing(traced, 12)}. "
                "plot.chains() compares the chains on all terms."
            )
        weights = record["trace_weights"]
        sums = weights * np.nan_to_num(record["trace_inclusion"][:, :, traced.index(name)])
        margin = 2 * post.inclusion_error[name]
        self.term, self.steps = name, record["trace_steps"]
        self.estimates = sums.cumsum(axis=1) / np.maximum(weights.cumsum(axis=1), 1e-300)
        self.limits = max(inclusion[name] - margin, 0), min(inclusion[name] + margin, 1)
        self.r_hat = record["r_hat"][inclusion.index.get_loc(name)]

    def _draw(self, ax: Axes) -> None:
        entries = _plot_chains(ax, self.steps, self.estimates, linewidth=1.1)
        entries["all, ± 2 standard errors"] = ax.axhspan(*self.limits, color=FAINT, linewidth=0)
        settled = np.append(self.estimates[:, int(_SETTLING * len(self.steps)) :], self.limits)
        room = max(0.1 * np.ptp(settled), 1e-3)
        ax.set_ylim(max(settled.min() - room, -room / 5), min(settled.max() + room, 1 + room / 5))
        ax.ticklabel_format(axis="y", useOffset=False)
        (name,) = short_names([self.term], most=28)
        ax.set_ylabel(f"Running estimate of inclusion\n{name} (R-hat {self.r_hat:.3f})", **PLAIN)
        _label_steps(ax, self.steps)
        legend_above(ax, entries, columns=5)


class TraceChart(Chart):
    """`heights`, chains by steps, are averages of the log posterior over batches of steps."""

    size = _SIZE

    def __init__(self, post: Fit) -> None:
        record = _diagnostics(post)
        self.steps, self.heights = record["trace_steps"], record["trace_log_posterior"]

    def _draw(self, ax: Axes) -> None:
        legend_above(ax, _plot_chains(ax, self.steps, self.heights, linewidth=0.7), columns=6)
        ax.set_ylabel("Log posterior of the model\n(batch mean, up to a constant)")
        ax.ticklabel_format(axis="y", useOffset=False)
        _label_steps(ax, self.steps)


class AgreementChart(Chart):
    """`gaps`, chains by terms, are how far each chain's own estimates lie from `inclusion`."""

    size = _SIZE

    def __init__(self, post: Fit) -> None:
        self.inclusion = post.inclusion
        self.gaps = _diagnostics(post)["chain_inclusion"] - self.inclusion.to_numpy()

    def _draw(self, ax: Axes) -> None:
        x = self.inclusion.to_numpy()
        ax.axhline(0, color=GREY, linewidth=0.8)
        style = {"marker": "o", "ls": "", "ms": 4, "mew": 0, "rasterized": self.gaps.size > 2000}
        legend_above(ax, _plot_chains(ax, x, self.gaps, **style), columns=6)
        chain, term = np.unravel_index(np.abs(self.gaps).argmax(), self.gaps.shape)
        gap, side = self.gaps[chain, term], 1 if x[term] < 0.5 else -1
        ax.annotate(
            short_names([self.inclusion.index[int(term)]])[0],
            (x[term], gap),
            (5 * side, 0),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            size="small",
            **PLAIN,
        )
        reach = 1.15 * max(abs(gap), 1e-3)
        ax.set(
            xlim=(-0.02, 1.02),
            ylim=(-reach, reach),
            xlabel="Inclusion probability of each term, from all chains",
            ylabel="One chain's estimate\nminus that from all",
        )
