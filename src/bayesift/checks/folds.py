"""Share out the observations among folds. A fold is how many of each row's it holds out."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.design import Rows
from bayesift.design.limits import pieces
from bayesift.errors import InputError

_MOST_EXACT = 10**9  # NumPy draws without replacement only from fewer.


def random_folds(counts: Ints, strata: Ints, folds: int, seed: int) -> Iterator[Ints]:
    """Folds of equal size, each with its share of each stratum, as if rows were written out."""
    rng, left = np.random.default_rng(seed), counts.copy()
    for remaining in range(folds, 0, -1):
        room, held = -(-int(left.sum()) // remaining), np.zeros_like(left)
        for number in range(int(strata.max()), -1, -1):
            own = strata == number
            wanted = min(-(-int(left[own].sum()) // remaining), room)
            held[own], room = _draw(rng, left[own], wanted), room - wanted
        left -= held
        yield held


def group_folds(counts: Ints, groups: Ints, folds: int, seed: int) -> Ints:
    """Each row's fold, with groups whole. The largest go first, each to the emptiest fold."""
    sizes = np.bincount(groups, counts)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    fold_of, filled = np.empty(len(sizes), np.int64), np.zeros(folds)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        fold_of[group] = fold = filled.argmin()
        filled[fold] += sizes[group]
    return fold_of[groups]


def period_folds(times: Floats, folds: int) -> Ints:
    """Each row's fold, where a fold is a stretch of consecutive times in every series."""
    distinct, places = np.unique(times, return_inverse=True)
    return np.asarray(places * folds // len(distinct))


def _draw(rng: np.random.Generator, counts: Ints, wanted: int) -> Ints:
    if (total := int(counts.sum())) >= _MOST_EXACT:
        return rng.binomial(counts, wanted / total)
    return rng.multivariate_hypergeometric(counts, wanted)


def label_codes(labels: Any, index: "pd.Index[Any]", used: Ints) -> Ints:
    """The user's own fold for each row that is used, numbered from 0."""
    if np.asarray(labels, dtype=object).shape != (rows := len(index),):
        raise InputError(
            f"folds must be a whole number, or a label for each of the {rows:,} rows, such as "
            "data['site']. For a splitter's pairs of indices, label each row with the number of "
            "the split that tests it."
        )
    if isinstance(labels, pd.Series) and _is_reordered(labels.index, index):
        raise InputError(
            "folds has the data's row labels in another order. To match them by label, pass "
            "folds.loc[data.index]; to match by position, pass folds.to_numpy()."
        )
    codes, distinct = pd.factorize(pd.Series(labels).iloc[used])
    if (codes < 0).any() or len(distinct) < 2:
        raise InputError("folds needs at least two different labels, and none that is missing.")
    return codes


def _is_reordered(one: "pd.Index[Any]", other: "pd.Index[Any]") -> bool:
    return not one.equals(other) and set(one) == set(other)


def keep_levels(held: Ints, counts: Ints, factors: Iterable[Ints]) -> Ints:
    """Hand one observation back to the training rows for each level that they lack.

    A fit refuses to predict at a level that it never saw, so there is no such error to estimate.
    """
    held = held.copy()
    for codes in factors:
        lacking = np.flatnonzero(~np.isin(codes, codes[held < counts]))
        held[lacking[np.unique(codes[lacking], return_index=True)[1]]] -= 1
    return held


def keep_variation(held: Ints, counts: Ints, rows: Rows, columns: int) -> Ints:
    """Hand one observation back for each candidate column that is constant without it."""
    held = held.copy()
    for piece in pieces(columns, len(rows)):
        for values in rows.candidates(piece).T:
            trained = values[held < counts]
            if len(trained) and trained.min() == trained.max():
                held[np.flatnonzero(values != trained[0])[:1]] -= 1
    return held
