"""Read a matrix and vectors with or without labels, and put them in one order."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.design.limits import check_limit
from bayesift.errors import InputError, listing

MAX_COLUMNS = 20_000


def align(
    matrix: Any, vector: Any, names: Collection[str] | None, options: tuple[str, str]
) -> tuple[Floats, Floats, list[str], list[str]]:
    """The matrix, the vector and the names, and any labels of the matrix that the vector lacks.

    Where both have labels those are matched, in the matrix's order. Otherwise positions are.
    """
    of_matrix, of_vector = options
    shape = _shape(matrix)
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise InputError(f"{of_matrix} must be a square matrix, but its shape is {shape}.")
    check_limit(shape[0], MAX_COLUMNS, f"columns in {of_matrix}", "Fit one region at a time.")
    values, labels = _numbers(of_matrix, matrix), None
    if isinstance(matrix, pd.DataFrame):
        rows, columns = _distinct(of_matrix, matrix.index), _distinct(of_matrix, matrix.columns)
        if rows != columns and (order := _match(columns, rows, of_matrix)) is not None:
            values = values[order]
        labels = rows if _is_counting(columns) and not _is_counting(rows) else columns
    own, unused = _labels(of_vector, vector), []
    if own and labels and (places := _match(own, labels, of_matrix)) is not None:
        if _is_counting(own) and len(own) < len(labels):  # It is more likely cut short.
            places = np.arange(len(labels))
        kept = np.sort(places)
        unused, labels = np.delete(np.array(labels), kept).tolist(), [labels[j] for j in kept]
        values = values[np.ix_(kept, kept)] if unused else values
        own = labels
    named = _names(names, [labels, own], len(values))
    return values, vector_for(of_vector, vector, labels or named, len(values)), named, unused


def vector_for(option: str, vector: Any, labels: list[str] | None, count: int) -> Floats:
    """A number for each column, by label if both have labels."""
    values, own = _numbers(option, vector), _labels(option, vector)
    if values.size != count or count not in (1, *values.shape):
        raise InputError(
            f"{option} must have a number for each of the {count:,} columns, but its shape is "
            f"{values.shape}."
        )
    order = _match(labels, own, option) if own and labels else None
    return values.ravel() if order is None else values.ravel()[order]


def _shape(values: Any) -> tuple[int, ...]:
    try:
        return tuple(np.shape(values))
    except ValueError:  # Its rows differ in length.
        return (len(values),)


def _numbers(option: str, values: Any) -> Floats:
    try:
        if isinstance(values, pd.DataFrame | pd.Series):
            return values.to_numpy(float, na_value=np.nan)
        dense = values.toarray() if hasattr(values, "toarray") else values
        return np.ma.filled(np.ma.asarray(dense, float), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{option} must hold only numbers: {error}.") from error


def _labels(option: str, vector: Any) -> list[str] | None:
    return _distinct(option, vector.index) if isinstance(vector, pd.DataFrame | pd.Series) else None


def _is_counting(labels: list[str]) -> bool:
    """pandas and R count 0, 1, … or 1, 2, … or V1, V2, … where there are no labels."""
    return any(
        all(label == f"{prefix}{j}" for j, label in enumerate(labels, start))
        for prefix, start in (("", 0), ("", 1), ("V", 1))
    )


def _distinct(option: str, names: Collection[Any]) -> list[str]:
    texts = [str(name) for name in names]
    if repeated := [name for name, count in Counter(texts).items() if count > 1]:
        raise InputError(f"{option} names more than one column {listing(repeated)}. Rename them.")
    return texts


def _match(wanted: list[str], among: list[str], owner: str) -> Ints | None:
    """Where some labels are among others, or None if either only counts."""
    places = pd.Index(among).get_indexer(pd.Index(wanted))
    absent = [name for name, place in zip(wanted, places, strict=True) if place < 0]
    if absent and not (_is_counting(wanted) or _is_counting(among)):
        raise InputError(
            f"The labels of {owner} lack {listing(absent)}. They are {listing(among, most=3)}."
        )
    return None if absent else places


def _names(names: Collection[str] | None, found: list[list[str] | None], count: int) -> list[str]:
    labels = next((each for each in found if each and not _is_counting(each)), None)
    if names is None:
        return labels or [f"x{j}" for j in range(count)]
    if isinstance(names, str | set) or not isinstance(names, Collection) or len(names) != count:
        raise InputError(f"names must be a list with a name for each of the {count:,} columns.")
    given = _distinct("names", names)
    if labels and {*given} != {*labels}:
        raise InputError(
            f"The statistics are already labelled {listing(labels, most=3)}, and names differs. "
            "Leave names out, or pass plain arrays."
        )
    return labels if labels and labels is found[0] else given  # They say the matrix's order.
