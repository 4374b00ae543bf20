"""Names as a reader sees them: a term that stands for its copies is shown with them."""

from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from bayesift.design import Design

MOST_INLINE = 3  # copies that are named beside their term


def copies_by_term(design: Design) -> dict[str, tuple[str, ...]]:
    """The names that were left out, by the term that was kept for them."""
    groups = defaultdict(list)
    for copy, kept in design.copies.items():
        groups[kept].append(copy)
    return {term.name: tuple(groups[term.name]) for term in design.terms if term.name in groups}


def labels(design: Design, names: Iterable[str]) -> tuple[str, ...]:
    """Of terms or of design columns."""
    copies = copies_by_term(design)
    for term in design.terms:
        if term.name in copies:
            copies |= {design.candidate_names[column]: copies[term.name] for column in term.columns}
    return tuple(_label(name, copies[name]) if name in copies else name for name in names)


def labelled(design: Design, table: pd.DataFrame) -> pd.DataFrame:
    """A table by terms or by columns, under their labels."""
    return table.set_axis(pd.Index(labels(design, table.index), name=table.index.name))


def _label(name: str, copies: tuple[str, ...]) -> str:
    rest = f" and {len(copies) - MOST_INLINE:,} more" if len(copies) > MOST_INLINE else ""
    return f"{name} (or {', '.join(copies[:MOST_INLINE])}{rest})"
