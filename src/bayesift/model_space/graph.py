"""The constraints among terms, as a graph from each term to its parents."""

import graphlib
import itertools
from collections.abc import Collection, Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array

from bayesift.arrays import Bools, Ints
from bayesift.errors import InputError
from bayesift.kernels.rules import Links, Rules


def links(lists: Sequence[Collection[int]]) -> Links:
    """Pack one list of terms for each term."""
    starts = np.cumsum([0, *map(len, lists)])
    return Links(starts, np.fromiter(itertools.chain.from_iterable(lists), np.int64))


def linked(lists: Links, term: int) -> list[int]:
    """One term's list."""
    terms: list[int] = lists.terms[lists.starts[term] : lists.starts[term + 1]].tolist()
    return terms


def as_matrix(lists: Links) -> csr_array:
    """Terms by terms: 1 where the column's term is in the row's list."""
    count = len(lists.starts) - 1
    return csr_array((np.ones(len(lists.terms)), lists.terms, lists.starts), shape=(count, count))


def reverse(parents: Sequence[Collection[int]]) -> Links:
    """Each term's children."""
    matrix = as_matrix(links(parents)).tocsc()
    return Links(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64))


def levels(names: Sequence[str], parents: Sequence[Iterable[int]]) -> Ints:
    """The length of each term's longest chain of parents."""
    level = np.zeros(len(parents), np.int64)
    sorter = graphlib.TopologicalSorter({term: of for term, of in enumerate(parents) if of})
    try:
        for term in sorter.static_order():
            level[term] = max((level[parent] + 1 for parent in parents[term]), default=0)
    except graphlib.CycleError as error:
        cycle = " needs ".join(repr(names[term]) for term in reversed(error.args[1]))
        raise InputError(
            f"The constraints form a cycle, so no term of it can enter first: {cycle}."
        ) from None
    return level


def parents_of(rules: Rules, term: int) -> list[int]:
    """The terms that a term's eligibility depends on."""
    return linked(rules.needs_all, term) + linked(rules.needs_one, term)


def has_children(rules: Rules) -> Bools:
    """Whether other terms depend on each term."""
    return np.diff(rules.children.starts) > 0


def is_linked(rules: Rules) -> Bools:
    """Whether each term has parents or children."""
    return (rules.level > 0) | has_children(rules)


def ancestry(rules: Rules, term: int, optional: int = 1) -> set[int]:
    """The term and what it needs, with the first `optional` parents where any one will do."""
    found, pending = {term}, [term]
    while pending:
        child = pending.pop()
        some = linked(rules.needs_one, child)[:optional]
        needed = {*linked(rules.needs_all, child), *some} - found
        found |= needed
        pending += needed
    return found


def depth_first(rules: Rules, terms: Iterable[int]) -> list[int]:
    """The terms in their order, but each one with parents straight after the last of them."""
    waiting = {term: len({*parents_of(rules, term)}) for term in terms}
    pending = [term for term, count in waiting.items() if count == 0][::-1]
    order = []
    while pending:
        order.append(pending.pop())
        for child in reversed(linked(rules.children, order[-1])):
            if child in waiting:
                waiting[child] -= 1
                pending += [child] * (waiting[child] == 0)
    return order
