"""The depth-first top of the model tree: its nodes, and the moves between them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Bools, Floats, Ints
from bayesift.kernels.jit import inlined, routine
from bayesift.kernels.rules import Rules, is_eligible
from bayesift.kernels.triangle import copy_leading, cross_product, leave_out

Region = NDArray[np.int8]  # by position: whether its models hold each of the first terms


class Tree(NamedTuple):
    """A problem laid out for the walk. Column 0 is y, and the first term's columns come last."""

    factor: Floats  # see `triangle`
    tolerance: Floats  # by column: the residual length under which it is dependent
    order: Ints  # the terms, first decided first
    undecided: Ints  # by position in `order`: the number of columns still to decide
    draws: Floats  # a model's uniform draw is the fractional part of draws[-1] + Σ draws[terms]
    max_columns: int
    degrees: float  # n - k₀
    max_inflation: float  # the factor by which a block may magnify rounding error


_NODE = np.dtype(
    [(name, np.int64) for name in ("position", "columns")]
    + [(name, np.float64) for name in ("log_odds", "draw", "mass", "variance")]
)


class Stack(NamedTuple):
    """The nodes from the root down, indexed by the number of terms that they hold."""

    node: np.ndarray
    factor: Floats
    first: Floats  # T
    second: Floats  # U, lower triangle
    eligible: Ints  # by level
    chosen: Ints  # by level, for the deepest node
    held: Bools  # by term, for the deepest node


class Sums(NamedTuple):
    """Weights by term and by size. They, and the stack's sums, are in units of exp(shift[0])."""

    inclusion: Floats
    sizes: Floats
    shift: Floats
    least_log_mass: float  # of the whole space, from other regions


def new_stack(tree: Tree, rules: Rules) -> Stack:
    """A stack that holds the root."""
    depth, side = min(rules.max_terms, tree.max_columns) + 1, len(tree.factor)
    levels = int(rules.level.max()) + 1
    stack = Stack(
        node=np.zeros(depth, _NODE),
        factor=np.zeros((depth, side, side)),
        first=np.zeros((depth, side)),
        second=np.zeros((depth, side, side)),
        eligible=np.zeros((depth, levels), np.int64),
        chosen=np.zeros(levels, np.int64),
        held=np.zeros(len(tree.order), np.bool_),
    )
    stack.factor[0] = tree.factor
    stack.node["draw"][0] = tree.draws[-1]
    return stack


@inlined
def node_rss(tree: Tree, stack: Stack, size: int) -> float:
    """The RSS of the model that holds only the node's terms."""
    return cross_product(stack.factor[size], 0, 0, tree.undecided[stack.node[size].position] + 1)


@inlined
def has_room(tree: Tree, rules: Rules, size: int, columns: int, term: int) -> bool:
    """Whether a term can join a model without passing a cap."""
    return size < rules.max_terms and columns + rules.width[term] <= tree.max_columns


@inlined
def may_take(tree: Tree, rules: Rules, stack: Stack, size: int, region: Region) -> bool:
    """Whether the node has a child that holds its next term."""
    position = stack.node[size].position
    term = tree.order[position]
    if position < len(region) and not region[position]:
        return False
    for k in range(tree.undecided[position + 1] + 1, tree.undecided[position] + 1):
        if abs(stack.factor[size, k, k]) <= tree.tolerance[k]:
            return False
    fits = has_room(tree, rules, size, stack.node[size].columns, term)
    return fits and is_eligible(rules, stack.held, term)


@inlined
def push(tree: Tree, rules: Rules, stack: Stack, size: int, path: Ints) -> None:
    """Start the child that holds the node's next term."""
    node, child = stack.node[size], stack.node[size + 1]
    term, count = tree.order[node.position], tree.undecided[node.position + 1] + 1
    child.position, child.columns = node.position + 1, node.columns + rules.width[term]
    child.log_odds, child.draw = (
        node.log_odds + rules.prior.if_in[term],
        node.draw + tree.draws[term],
    )
    child.mass = child.variance = 0.0
    copy_leading(stack.factor[size], stack.factor[size + 1], count)
    for i in range(count):
        stack.first[size + 1, i] = 0.0
        for j in range(i + 1):
            stack.second[size + 1, i, j] = 0.0
    for level in range(len(stack.chosen)):
        stack.eligible[size + 1, level] = stack.eligible[size, level]
    stack.eligible[size + 1, rules.level[term]] += 1
    stack.chosen[rules.level[term]] += 1
    stack.held[term], path[size] = True, term


@inlined
def pop(tree: Tree, rules: Rules, stack: Stack, size: int, sums: Sums) -> None:
    """Add a finished child to its parent."""
    node, child = stack.node[size], stack.node[size + 1]
    term = tree.order[node.position]
    stack.chosen[rules.level[term]] -= 1
    stack.held[term] = False
    if child.mass == 0.0:
        return
    factor, first, second = stack.factor[size], stack.first[size + 1], stack.second[size + 1]
    for k in range(tree.undecided[node.position + 1] + 1, tree.undecided[node.position] + 1):
        inverse = 1.0 / factor[k, k]  # l = factor[:k, k] * inverse
        mean, square = 0.0, child.variance * inverse
        for i in range(k):
            product = 0.0
            for j in range(k):
                product -= second[max(i, j), min(i, j)] * factor[j, k]
            second[k, i] = product * inverse
            mean -= factor[i, k] * first[i]
            square -= factor[i, k] * second[k, i]
        first[k], second[k, k] = mean * inverse, square * inverse
    for i in range(tree.undecided[node.position] + 1):
        stack.first[size, i] += first[i]
        for j in range(i + 1):
            stack.second[size, i, j] += second[i, j]
    node.mass += child.mass
    node.variance += child.variance
    sums.inclusion[term] += child.mass


@routine
def pass_over(tree: Tree, rules: Rules, stack: Stack, size: int, region: Region) -> bool:
    """Leave the node's next term out, unless the region holds it."""
    node = stack.node[size]
    if node.position < len(region) and region[node.position]:
        return False
    term = tree.order[node.position]
    if is_eligible(rules, stack.held, term):
        stack.eligible[size, rules.level[term]] += 1
        node.log_odds += rules.prior.if_out[term]
    for k in range(tree.undecided[node.position], tree.undecided[node.position + 1], -1):
        leave_out(stack.factor[size], k)
    node.position += 1
    return True


@inlined
def rescale(tree: Tree, stack: Stack, size: int, sums: Sums, shift: float) -> None:
    """Express all sums in units of a new largest weight."""
    ratio = math.exp(sums.shift[0] - shift)
    sums.shift[0] = shift
    for term in range(len(sums.inclusion)):
        sums.inclusion[term] *= ratio
    for terms in range(len(sums.sizes)):
        sums.sizes[terms] *= ratio
    for depth in range(size + 1):
        stack.node[depth].mass *= ratio
        stack.node[depth].variance *= ratio
        for i in range(len(tree.factor)):
            stack.first[depth, i] *= ratio
            for j in range(i + 1):
                stack.second[depth, i, j] *= ratio
