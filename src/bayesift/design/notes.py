"""Plain sentences for the summary on what was dropped and why, and on what may be mistyped."""

import unicodedata
from collections.abc import Iterable

import numpy as np

from bayesift.arrays import Bools
from bayesift.design.columns import Columns
from bayesift.design.phrases import by_column, count_rows
from bayesift.design.screening import Parents, Screened
from bayesift.design.table import Table
from bayesift.design.variables import Variable
from bayesift.errors import listing

_MOST_SENTENCES = 8


def on_rows(count: int, cause: str, columns: dict[str, int]) -> list[str]:
    """The rows that were left out for one cause. A row may count under several columns."""
    return [f"Dropped {count_rows(count)} for {cause} in {by_column(columns)}."] if count else []


def on_spellings(table: Table) -> list[str]:
    """Labels that may be one level typed in two ways. Genotypes such as Aa and aa are not."""
    notes = []
    for name, labels in table.labels.items():
        spellings: dict[str, list[str]] = {}
        for label in labels.categories:
            plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
            spellings.setdefault(plain.rstrip(".,;"), []).append(label)
        if alike := [label for each in spellings.values() if len(each) > 1 for label in each]:
            notes.append(
                f"In {name!r}, labels that differ only in case, spacing or a closing stop count as "
                f"separate levels: {listing(alike)}. If they mean the same, spell them alike."
            )
    return notes[:_MOST_SENTENCES]


def on_trends(variables: Iterable[Variable]) -> list[str]:
    """The order of levels under `Poly`, which the names of its columns do not show."""
    return [
        f"{each.name!r} takes its levels as equally spaced, in the order {listing(each.levels)}. "
        "Its levels=[...] sets that order."
        for each in variables
        if each.coding == "poly"
    ][:_MOST_SENTENCES]


def on_base(dense: Columns, kept: Bools) -> list[str]:
    """The `always` columns that were redundant."""
    names = [term.name for term in dense.terms if not term.width] + _names(dense, ~kept)
    if not names:
        return []
    return [f"Dropped from the base model, whose other columns determine them: {listing(names)}."]


def on_new_parents(written: Parents, parents: Parents) -> list[str]:
    """The parents that the formula does not show."""
    return [
        f"{parent!r} overlaps {name!r}, and so counts as its parent."
        for name, its_parents in parents.items()
        for parent in its_parents
        if parent not in written.get(name, ())
    ][:_MOST_SENTENCES]


def on_candidates(columns: Columns, screened: Screened, not_estimable: list[str]) -> list[str]:
    """The terms and columns that cannot be estimated, and the copies."""
    notes = []
    if not_estimable:
        notes.append(f"Not estimable, and so left out: {why_not_estimable(not_estimable)}")
    owners = columns.owners(np.arange(len(columns)))
    in_kept_term = np.isin(owners, owners[screened.keep])
    if partial := _names(columns, in_kept_term & ~screened.estimable):
        notes.append(
            "Columns dropped from terms that stay, since each is an empty cell or follows from "
            f"the base model, the term's parents and its other columns: {listing(partial)}."
        )
    copies = list(screened.copies.items())
    notes += [
        f"{copy!r} is a copy of {kept!r} and was left out. They share one inclusion probability, "
        "but their coefficients may differ in size and in sign."
        for copy, kept in copies[:_MOST_SENTENCES]
    ]
    if len(copies) > _MOST_SENTENCES:
        notes.append(f"In all, {len(copies):,} terms were left out as copies.")
    return notes


def why_not_estimable(names: list[str]) -> str:
    """The names, and what they have in common."""
    subject = "It" if len(names) == 1 else "Each"
    return f"{listing(names)}. {subject} is constant, or follows from always terms or its parents."


def on_dependence(columns: Columns, involved: Bools) -> list[str]:
    """The terms whose columns are exactly dependent."""
    names = [columns.terms[j].name for j in np.unique(columns.owners(np.flatnonzero(involved)))]
    if not names:
        return []
    return [
        f"The columns of {listing(names)} are linearly dependent. "
        "A model with dependent columns has probability 0."
    ]


def _names(columns: Columns, chosen: Bools) -> list[str]:
    return columns.select(chosen).names() if chosen.any() else []
