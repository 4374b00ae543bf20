"""Dependence that only the user can declare: the residuals show it, and a sentence asks for it."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from bayesift.arrays import Floats, Ints
from bayesift.design import Design, Rows

LEAST_CLUSTERS = 5
_MOST_LABELS = 20  # columns that are looked at
_STRONG, _LEAST_CORRELATION = 1.5, 0.05  # the factor on the variance of a mean, and its cause
_DECISIVE, _SCORE, _ALIKE = 1e-4, 4.0, 2.5  # a p-value, and two normal scores


class Label(NamedTuple):
    """A column that may mark clusters."""

    codes: Ints  # the fitted rows' levels, or -1
    may_be_measured: bool  # If so, the levels are numbered in the order of their values.

    def take(self, rows: Ints | slice) -> "Label":
        """At some rows."""
        return self._replace(codes=self.codes[rows])


def _is_identifier(name: str) -> bool:
    return name.lower().endswith(("id", "group", "cluster"))


def label_columns(design: Design, frame: pd.DataFrame | None) -> dict[str, Label]:
    """The caller's columns that could mark clusters."""
    if frame is None:
        return {}
    positions: Ints | slice = slice(None)
    if len(frame) != len(design.rows()):
        if not frame.index.is_unique:
            return {}
        positions = frame.index.get_indexer(design.rows().index)
    found = {}
    for name, values in islice(_possible_labels(design, frame), _MOST_LABELS):
        may_be_measured = values.dtype.kind in "iuf" and not _is_identifier(name)
        try:
            codes, levels = pd.factorize(values, sort=may_be_measured)
        except TypeError:  # Lists and the like label nothing.
            continue
        if LEAST_CLUSTERS <= len(levels) < len(codes):
            found[name] = Label(codes[positions], may_be_measured)
    return found


def _possible_labels(design: Design, frame: pd.DataFrame) -> Iterator[tuple[str, "pd.Series"]]:
    """Labels that are no factor of the model, and whole numbers that are unused or identifiers."""
    read = {name for each in design.response.variables for name in each.expression.inputs}
    read |= {*design.companions.values(), *design.header.labels}
    for place, name in enumerate(frame.columns.tolist()):
        is_term = name in design.header.positions
        if name in read or (is_term and not _is_identifier(name)):
            continue
        values = frame.iloc[:, place]
        if values.dtype.kind != "f" or not (values[:100].dropna() % 1).any():
            yield name, values


def ask(
    pearson: Floats, rows: Rows, labels: dict[str, Label], forms: Collection[str]
) -> tuple[str, ...]:
    """On the label with the strongest correlation within its levels, and on the rows' order.

    `forms` are those that the family takes.
    """
    pearson, said = pearson - pearson.mean(), []
    found = [(_within(pearson, label), name) for name, label in labels.items()]
    correlation, name = max(found, default=(0.0, ""))
    if correlation:
        remedy = f", or add (1 | {_quoted(name)}) to the formula" * ("random intercept" in forms)
        said.append(
            f"Residuals are correlated {correlation:.2f} within the levels of {name!r}, but the "
            "fit takes rows as independent, so noise terms may look important. Give "
            f"cluster={name!r}{remedy}."
        )
        codes = labels[name].codes + 1
        pearson = pearson - (np.bincount(codes, pearson) / np.bincount(codes).clip(1))[codes]
    lagged = float(pearson[1:] @ pearson[:-1] / (pearson @ pearson + 1e-300))
    if (1 + lagged) >= _STRONG * (1 - lagged) and lagged * np.sqrt(len(pearson)) > _SCORE:
        # Rows that were sorted by their response are correlated too, and tell nothing by it.
        steps = np.diff(rows.response.reshape(len(rows), -1), axis=0)
        if not ((steps.min(axis=0) < 0) ^ (steps.max(axis=0) > 0)).any():
            form = f"ar1(time | {_quoted(name)})" if said else "ar1(time) or ar1(time | group)"
            remedy = f"add {form} to the formula, with your column of times"
            remedy = remedy if "ar1" in forms else "give cluster= a column that marks long periods"
            said.append(
                f"Residuals are correlated {lagged:.2f} from one row to the next, but the fit "
                "takes rows as independent, so noise terms may look important. If the rows are in "
                f"order of time, {remedy}."
            )
    return tuple(said)


def _quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def _within(residuals: Floats, label: Label) -> float:
    """The intraclass correlation by analysis of variance, if it is strong and decisive; else 0."""
    residuals, codes = residuals[label.codes >= 0], label.codes[label.codes >= 0]
    counts, sums = np.bincount(codes), np.bincount(codes, residuals)
    sums, counts, rows = sums[counts > 0], counts[counts > 0], len(codes)
    if not LEAST_CLUSTERS <= (levels := len(counts)) <= rows - LEAST_CLUSTERS:
        return 0.0
    if label.may_be_measured and _is_measured(1.0 * sums, counts):
        return 0.0
    explained = sums**2 @ (1 / counts)
    between = (explained - sums.sum() ** 2 / rows) / (levels - 1)
    within = max((residuals @ residuals - explained) / (rows - levels), 1e-12 * between, 1e-300)
    size = counts @ counts / rows
    correlation = (between - within) / (between + ((rows - size) / (levels - 1) - 1) * within)
    is_strong = correlation >= _LEAST_CORRELATION and 1 + (size - 1) * correlation >= _STRONG
    is_decisive = fdtrc(levels - 1, rows - levels, between / within) <= _DECISIVE
    return float(correlation) if is_strong and is_decisive else 0.0


def _is_measured(sums: Floats, counts: Ints) -> bool:
    """Unlike an identifier, a quantity has like effects at like values, or a prevailing value."""
    scores = sums / np.sqrt(counts)
    likeness = scores[1:] @ scores[:-1] / (scores @ scores + 1e-300)
    return bool(likeness * np.sqrt(len(scores)) > _ALIKE or counts.max() > counts.sum() / 3)
