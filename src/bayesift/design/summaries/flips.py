"""Find z scores whose sign is the opposite of what their correlations call for.

Such a z passes for large effects that cancel, on its own column and on those nearest to it. Turning
it back makes them all vanish, which real effects would do only by a coincidence for each.
"""

from dataclasses import dataclass, field

import numpy as np

from bayesift.design.summaries.selection import precision_of, select, standing_out
from bayesift.design.summaries.statistics import Statistics

_MOST_COLUMNS = 60
_STRIKING = 8.0  # a column's z given the others
_SIGNED = 2.5  # A smaller z may mirror what is expected of it by chance.
_SHRINKAGE = 3.0  # the factor by which an effect must shrink to count as explained away


@dataclass(frozen=True)
class Flips:
    """Columns that look flipped, and those whose effects they would explain away."""

    columns: list[int] = field(default_factory=list)
    partners: list[int] = field(default_factory=list)
    is_likely: bool = False
    is_certain: bool = False


def find_flips(statistics: Statistics) -> Flips:
    """Turn z scores, the worst first, while that explains a striking effect away."""
    statistics = statistics.loosened()
    z, turned, suspects = statistics.z, statistics.z, standing_out(statistics)
    model = select(statistics, z, _MOST_COLUMNS, suspects)
    precision = precision_of(statistics, model)
    roots = np.sqrt(precision.diagonal())
    before = after = precision @ z[model] / roots
    flipped: list[int] = []
    for _ in model:
        mirrored = after - 2 * turned[model] * roots
        helps = np.abs(after) >= np.maximum(_SHRINKAGE * np.abs(mirrored), _STRIKING)
        if not helps.any():
            break
        flipped.append(int(model[np.where(helps, after**2 - mirrored**2, 0).argmax()]))
        turned[flipped[-1]] *= -1
        after = precision @ turned[model] / roots
    is_explained = np.abs(before) >= _SHRINKAGE * np.maximum(np.abs(after), 1)
    partners = [int(j) for j in model[is_explained] if j not in flipped]
    saved = len(model) - len(select(statistics, turned, _MOST_COLUMNS, suspects)) if flipped else 0
    # One pair with opposite effects looks just like one flip, so it takes more than that.
    is_certain = (
        min(saved, len(partners)) > len(flipped) > 0 and np.abs(z[flipped]).max() >= _SIGNED
    )
    return Flips(flipped, partners, min(saved, len(partners)) > 0, bool(is_certain))
