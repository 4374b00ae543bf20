"""The most probable models, by their terms and the signs of their coefficients."""

from enum import IntEnum

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from bayesift.arrays import Floats
from bayesift.errors import check_count
from bayesift.model_list import ModelList
from bayesift.posterior import Fit
from bayesift.present.plots.chart import BLUE, GREY, ORANGE, TermChart, legend_above
from bayesift.present.plots.names import Selection
from bayesift.problem import Problem


class Role(IntEnum):
    """What a term does in a model. One of several columns has no single sign."""

    ABSENT = 0
    POSITIVE = 1
    NEGATIVE = 2
    SEVERAL_COLUMNS = 3


_COLOURS = ("white", BLUE, ORANGE, GREY)  # by role; they also differ in a grey print


class ModelMap(TermChart):
    """`table` has a column of roles for each model."""

    def __init__(self, post: Fit, count: int = 50, terms: Selection = None) -> None:
        check_count("count", count)
        top = post._outcome.tally.top[:count]
        roles = np.column_stack([_roles(post._problem, model) for model in top.models])
        super().__init__(post, pd.DataFrame(roles, post.inclusion.index), terms)
        self.probabilities = np.exp(np.minimum(top.log_weights - post.log_evidence, 0))

    def _draw(self, ax: Axes) -> None:
        roles, edges = self.table.to_numpy(), np.append(0, np.cumsum(self.probabilities))
        rows = np.arange(len(roles) + 1) - 0.5
        ax.pcolormesh(edges, rows, roles, cmap=ListedColormap(_COLOURS), vmin=-0.5, vmax=3.5)
        # Lines between the narrowest models would wash their colour out.
        wide = edges[1:-1][self.probabilities[:-1] > edges[-1] / 200]
        ax.vlines(wide, rows[0], rows[-1], color="white", linewidth=0.5)
        ax.hlines(rows[1:-1], 0, edges[-1], color="white", linewidth=2)
        self._name_rows(ax)
        count = len(self.probabilities)
        which = f"the {count:,} most probable models" if count > 1 else "the most probable model"
        ax.set(xlim=(0, edges[-1]), xlabel=f"Cumulative probability of {which}")
        ax.ticklabel_format(axis="x", scilimits=(-3, 3), useMathText=True)
        present = [role for role in list(Role)[1:] if (roles == role).any()]
        legend_above(
            ax, {r.name.lower().replace("_", " "): Patch(color=_COLOURS[r]) for r in present}
        )


def _roles(problem: Problem, model: tuple[int, ...]) -> Floats:
    """Each term's role, by the sign of its posterior mean given the model."""
    design = problem.design
    _, moments = problem.evidence.average(ModelList.of([model]), np.zeros(1))
    first = moments.mean[len(design.base_names) + design.starts[:-1]]
    signs = np.where(first < 0, Role.NEGATIVE, Role.POSITIVE)
    roles = np.where(np.diff(design.starts) > 1, Role.SEVERAL_COLUMNS, signs)
    return np.where(np.isin(np.arange(len(roles)), model), roles, Role.ABSENT)
