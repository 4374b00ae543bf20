"""Keep terms that hold the same effect from ruling each other out.

With no term `x`, the columns of `x:g` add up to x. A spline of x spans x as well, so a model with
both would be dependent, and the interaction would seem to be refuted. A term loses the columns
that its parents span, so the cure is to make one term the parent of the other.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Bools, Floats
from bayesift.design.columns import CodedTerm, Columns, inputs_of
from bayesift.design.limits import pieces
from bayesift.design.rank import find_dependence
from bayesift.design.screening import Parents, ancestors
from bayesift.design.variables import Variable
from bayesift.errors import InputError


class _Span(NamedTuple):
    columns: Floats
    noise: Floats


class _Margin(NamedTuple):
    """What is left of a term when it is summed over factors that have a column for every level."""

    term: str
    variables: tuple[Variable, ...]
    span: _Span

    @property
    def name(self) -> str:
        return ":".join(variable.name for variable in self.variables)


class Overlaps:
    """Finds further parents among the candidates of which some column is in `keep`."""

    def __init__(
        self, residuals: Floats, noise: Floats, columns: Columns, keep: Bools, parents: Parents
    ) -> None:
        self._whole, self._keep, self._parents = _Span(residuals, noise), keep, dict(parents)
        terms, spans = columns.terms, columns.spans()
        alive = np.unique(columns.owners(np.flatnonzero(keep))).tolist()
        self._terms = [terms[j] for j in alive]
        self._places = {terms[j].name: slice(spans[j].start, spans[j].stop) for j in alive}

    def parents(self, requires: Mapping[str, Collection[str]], hereditary: bool) -> Parents:
        """The given parents, and those that overlaps add."""
        margins = [margin for term in self._terms for margin in self._margins(term)]
        for margin, holders in zip(margins, self._holders([m.span for m in margins]), strict=True):
            self._find_substitutes(margin, holders)
        self._refuse_shared(margins)
        lists = (*self._parents.values(), *requires.values())
        needed = {name for each in lists for name in each}
        parts = [term for term in self._terms if term.name in needed and len(term.variables) == 1]
        names = [part.name for part in sorted(parts, key=lambda term: term.width)]
        for part, holders in zip(names, self._holders([*map(self._span, names)]), strict=True):
            for whole in (term.name for term in holders if term.name != part):
                if hereditary or part in requires.get(whole, ()):
                    self._build_on(whole, part)
        return self._parents

    def _find_substitutes(self, margin: _Margin, holders: list[CodedTerm]) -> None:
        """In `bs(x) + g + x:g`, the spline takes the place of `x`."""
        related = self._by_inputs[inputs_of(margin.variables)]
        found = [other.name for other in related if self._clash(margin, other)]
        # A factor of countries spans latitude, but is no main effect of it, to be required.
        for other in holders:
            if other not in related and self._clash(margin, other):
                raise _ask_for(margin, other.name, margin.term)
        if found[1:] and _overlap(self._given(margin.term, *found), *map(self._span, found)):
            raise _ask_for(margin, *found[:2])
        self._adopt(margin.term, found)

    def _clash(self, margin: _Margin, other: CodedTerm) -> bool:
        """Whether another term holds some of a margin. One that holds its whole term is a rival."""
        if len(other.variables) > len(margin.variables):
            return False
        given, span = self._given(margin.term, other.name), self._span(other.name)
        own = self._span(margin.term)
        return _overlap(given, margin.span, span) and _gain([*given, span], own) > 0

    def _refuse_shared(self, margins: list[_Margin]) -> None:
        """In `x:g + x:h`, neither has the better claim to x."""
        earlier: dict[frozenset[str], list[_Margin]] = defaultdict(list)
        for margin in margins:
            alike = earlier[inputs_of(margin.variables)]
            if alike and not _gain(self._given(margin.term), margin.span):
                continue
            for other in (each for each in alike if each.term != margin.term):
                if _overlap(self._given(other.term, margin.term), other.span, margin.span):
                    raise _ask_for(other, other.term, margin.term)
            alike.append(margin)

    def _build_on(self, whole: str, part: str) -> None:
        """In `bs(x) + x*g`, the spline adds its curve to the `x` that the interaction needs."""
        given, large, small = self._given(whole), self._span(whole), self._span(part)
        if not _gain([large], small) and 0 < _gain(given, small) < _gain(given, large):
            self._adopt(whole, [part])

    def _adopt(self, term: str, parents: list[str]) -> None:
        if parents:
            self._parents[term] = (*self._parents.get(term, ()), *parents)

    def _span(self, name: str) -> _Span:
        return _Span(*(field[..., self._places[name]] for field in self._whole))

    def _given(self, *names: str) -> list[_Span]:
        """The ancestors of some terms."""
        found = set().union(*(ancestors(name, self._parents) for name in names))
        return [self._span(name) for name in sorted(found) if name in self._places]

    def _margins(self, term: CodedTerm) -> Iterator[_Margin]:
        count = len(term.variables)
        full = [j for j in range(count) if term.full[j] and term.variables[j].levels]
        for size in range(1, min(len(full) + 1, count)):
            for summed in combinations(full, size):
                variables = tuple(term.variables[j] for j in range(count) if j not in summed)
                sums = (term.summed(field, summed) for field in self._span(term.name))
                yield _Margin(term.name, variables, _Span(*sums))

    @cached_property
    def _by_inputs(self) -> dict[frozenset[str], list[CodedTerm]]:
        terms = defaultdict(list)
        for term in self._terms:
            terms[term.inputs].append(term)
        return terms

    def _holders(self, spans: list[_Span]) -> Iterator[list[CodedTerm]]:
        """For each span, the factors and splines that may hold it: they hold one line in it."""
        wide = [term for term in self._terms if len(term.variables) == 1 and term.width > 1]
        if not (wide and spans):
            yield from ([] for _ in spans)
            return
        kept = (self._span(t.name).columns[:, self._keep[self._places[t.name]]] for t in wide)
        bases = [np.linalg.qr(each).Q for each in kept]
        starts, basis = np.cumsum([0, *(each.shape[1] for each in bases[:-1])]), np.hstack(bases)
        for piece in pieces(len(spans), max(basis.shape)):
            lines = np.array([x @ np.sqrt(1 + np.arange(x.shape[1])) for x, _ in spans[piece]])
            inside = np.add.reduceat((lines @ basis) ** 2, starts, axis=1)
            for holds in inside > (1 - 1e-6) * (lines**2).sum(axis=1, keepdims=True):
                yield [wide[j] for j in np.flatnonzero(holds)]


def _rank(*spans: _Span) -> int:
    if not spans:
        return 0
    return int(find_dependence(*map(np.hstack, zip(*spans, strict=True))).independent.sum())


def _gain(given: list[_Span], *spans: _Span) -> int:
    return _rank(*given, *spans) - _rank(*given)


def _overlap(given: list[_Span], *spans: _Span) -> bool:
    """Whether the spans share a direction that the given ones lack."""
    base = _rank(*given)
    return _rank(*given, *spans) - base < sum(_rank(*given, span) - base for span in spans)


def _ask_for(margin: _Margin, one: str, other: str) -> InputError:
    return InputError(
        f"{one!r} and {other!r} both hold the effect of {margin.name!r}, so no model could have "
        f"them together. Add {margin.name!r} to the formula."
    )
