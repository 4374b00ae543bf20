"""Rows that say nothing of the candidates, because the base has a parameter for them alone."""

import numpy as np
import pandas as pd

from bayesift.arrays import Bools, Floats, Ints, per_block
from bayesift.design import Design

_ROUNDING = 1e-9


def fitted_exactly(design: Design) -> Bools:
    """Whether each row is one observation with a leverage of 1, as in a level of one row."""
    return np.asarray(_leverages(design) > 1 - _ROUNDING)


def saturated_cells(design: Design) -> Ints:
    """Number the sets of rows that agree in every column and share a leverage of 1; others are -1.

    One row with its trials and the rows that it stands for then count alike.
    """
    rows, cells = design.rows(), np.full(len(design.rows()), -1)
    if not design.always:
        return cells
    base, rng = rows.base(), np.random.default_rng(0)
    pattern = pd.factorize(base @ rng.random(base.shape[1]))[0]
    shares = _leverages(design) * rows.frequencies * rows.trials
    first = np.unique(pattern, return_index=True)[1]
    is_saturated = np.bincount(pattern, shares) > 1 - _ROUNDING
    step = per_block(len(rows))
    for start in range(0, len(design.candidate_names), step):
        if is_saturated.any():
            values = rows.candidates(slice(start, start + step))
            is_saturated[pattern[(values != values[first[pattern]]).any(axis=1)]] = False
    return np.where(is_saturated[pattern], (is_saturated.cumsum() - 1)[pattern], cells)


def _leverages(design: Design) -> Floats:
    """Of one observation in each row."""
    rows = design.rows()
    return design.reduction.base_leverage(rows.base()) * rows.weights
