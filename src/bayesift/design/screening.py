"""Find the candidate columns that cannot be estimated, and the terms that copy another."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Bools, Floats, Ints
from bayesift.design.columns import Columns
from bayesift.design.implicit import column_lengths
from bayesift.design.rank import find_dependence

Parents = Mapping[str, tuple[str, ...]]

_DIRECTIONS = 3


@dataclass(frozen=True, eq=False)
class Screened:
    """Which candidate columns are estimable, which of those stay, and each copy's original."""

    estimable: Bools
    keep: Bools
    copies: dict[str, str]
    parents: Parents  # as written, with each copy's original in its place


def screen(residuals: Floats, noise: Floats, columns: Columns, parents: Parents) -> Screened:
    """Screen the candidates, given their columns with the base projected out."""
    estimable = unspanned(residuals, noise, columns, parents, column_lengths(residuals) > noise)
    keep, copies = estimable.copy(), {}
    has_children = {name for names in parents.values() for name in names}
    for group in _Spans(residuals, noise, columns, estimable).equal_groups():
        terms = [columns.terms[index] for index in group]
        # A parent must not be replaced by a larger interaction, which might be its own child.
        orders = [len(term.variables) for term in terms if term.name in has_children]
        first = next(term for term in terms if len(term.variables) <= min(orders, default=np.inf))
        for index, term in zip(group, terms, strict=True):
            if term is not first:
                copies[term.name] = first.name
                keep[columns.starts[index] : columns.starts[index + 1]] = False
    kept = {name: tuple(dict.fromkeys(copies.get(p, p) for p in parents[name])) for name in parents}
    return Screened(estimable, keep, copies, kept)


def unspanned(
    residuals: Floats, noise: Floats, columns: Columns, parents: Parents, among: Bools
) -> Bools:
    """The columns that add to their term's ancestors and its other columns."""
    linked, result = {*parents, *(name for of in parents.values() for name in of)}, among.copy()
    numbers = (j for j, name in enumerate(columns.term_names) if name in linked)
    terms = {j: columns.terms[j] for j in sorted({*columns.computed, *numbers})}
    spans = {term.name: columns.span(j) for j, term in terms.items()}
    for term in sorted(terms.values(), key=lambda term: len(term.variables)):
        span = spans[term.name]
        if len(span) > 1 or term.name in parents:
            names = sorted(ancestors(term.name, parents) & spans.keys())
            # The last columns are the ones to go, and so become the baseline.
            in_turn = span.start + np.argsort(term.references(), kind="stable")
            chosen = np.array([*(j for name in names for j in spans[name]), *in_turn], dtype=int)
            chosen = chosen[result[chosen]]
            own = (chosen >= span.start) & (chosen < span.stop)
            found = find_dependence(residuals[:, chosen], noise[chosen])
            result[chosen[own]] = found.independent[own]
    return result


def ancestors(name: str, parents: Parents) -> set[str]:
    """A term's parents, their parents, and so on."""
    found: set[str] = set()
    while fresh := {up for each in (name, *found) for up in parents.get(each, ())} - found:
        found |= fresh
    return found


class _Spans:
    """Finds terms with one span, without comparing every pair.

    Equal spans are equally near to any fixed direction, so only terms that are neighbours in
    that nearness, for each of a few, need a real test.
    """

    def __init__(self, residuals: Floats, noise: Floats, columns: Columns, among: Bools) -> None:
        self.residuals, self.noise, self.length = residuals, noise, column_lengths(residuals)
        self.positions = np.flatnonzero(among)
        self.starts = np.searchsorted(self.positions, columns.starts)
        self.widths = np.diff(self.starts)

    def equal_groups(self) -> list[list[int]]:
        """The groups of two or more terms that have one span, each in the order written."""
        terms = np.flatnonzero(self.widths)
        nearness, slack = self._nearness(terms)
        crowded = _crowded(nearness, 2 * slack)
        terms, nearness, slack = terms[crowded], nearness[0, crowded], slack[crowded]
        order = np.argsort(nearness)
        low = np.searchsorted(nearness[order], nearness - 2 * slack, side="left")
        high = np.searchsorted(nearness[order], nearness + 2 * slack, side="right")
        grouped = np.zeros(len(self.widths), dtype=bool)
        groups = []
        # Noisiest first, since the wider window of a pair is the one sure to hold the other.
        for k in sorted(np.flatnonzero(high - low > 1), key=lambda k: -slack[k]):
            if not grouped[term := terms[k]]:
                grouped[term] = True
                near = terms[order[low[k] : high[k]]]
                near = near[~grouped[near] & (self.widths[near] == self.widths[term])]
                if same := [int(other) for other in near if self._same(term, other)]:
                    grouped[same] = True
                    groups.append(sorted([int(term), *same]))
        return sorted(groups)

    def _columns(self, term: int) -> Ints:
        return self.positions[self.starts[term] : self.starts[term + 1]]

    def _nearness(self, terms: Ints) -> tuple[Floats, Floats]:
        directions = np.random.default_rng(0).standard_normal((_DIRECTIONS, len(self.residuals)))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        firsts = self.positions[self.starts[terms]]
        nearness = np.abs(directions @ self.residuals)[:, firsts] / self.length[firsts]
        slack = self.noise[firsts] / self.length[firsts]
        for k in np.flatnonzero(self.widths[terms] > 1):
            chosen = self._columns(terms[k])
            basis, triangle = np.linalg.qr(self.residuals[:, chosen])
            nearness[:, k] = np.linalg.norm(directions @ basis, axis=1)
            slack[k] = (self.noise[chosen] @ np.abs(np.linalg.inv(triangle))).sum()
        return nearness, slack

    def _same(self, term: int, other: int) -> bool:
        chosen = np.concatenate([self._columns(term), self._columns(other)])
        found = find_dependence(self.residuals[:, chosen], self.noise[chosen])
        return not found.independent[self.widths[term] :].any()


def _crowded(points: Floats, reach: Floats) -> Ints:
    """Those of some points in the unit cube whose boxes may touch another's, in ascending order."""
    kept, labels, reach = np.arange(len(reach)), np.zeros(len(reach)), reach.clip(1e-9, 1)
    for axis in points:
        low, high = (4 * labels + axis[kept] + side * reach[kept] for side in (-1, 1))
        order = np.argsort(low)
        reached = np.append(-np.inf, np.maximum.accumulate(high[order]))[:-1]
        clusters = np.cumsum(low[order] > reached)
        is_shared = np.bincount(clusters)[clusters] > 1
        kept, labels = kept[order][is_shared], clusters[is_shared]
    return np.sort(kept)
