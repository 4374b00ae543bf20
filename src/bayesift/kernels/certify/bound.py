"""An upper bound on the mass of the models below a node, by how many terms they add.

For each number of columns, log B is a convex and falling function of the RSS. So over the range
that the relaxation allows, it lies under a line of any slope -λ that clears both ends. Under that
line a model's weight is at most a product with one factor for each of its terms, and the sum over
all models of one size is an elementary symmetric polynomial. Four slopes run as the lanes of a
vector, and each size takes the best. The first is 0: the count of models times the best B.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Bools, Floats, Ints
from bayesift.kernels.certify.relaxation import (
    SLACK,
    Relaxation,
    find_diagonal,
    find_gains,
    find_point,
    invert,
)
from bayesift.kernels.jit import inlined, routine
from bayesift.kernels.rules import Rules, is_eligible, level_prior
from bayesift.kernels.simd import (
    LANES,
    Vector,
    exp,
    lane,
    load,
    maximum,
    minimum,
    smallest,
    splat,
    store,
)
from bayesift.kernels.stack import Stack, Tree, node_rss
from bayesift.kernels.table import Table, look_up

_TINY = 1e-150  # Added to sums of products, it covers whatever underflows.
_SLOPES = np.resize([0.0, 0.7, 0.9, 1.1], LANES)  # as multiples of the slope at a typical model


class Bound(NamedTuple):
    """The result, and memory for one node."""

    mass: Floats  # by number of further terms
    urgency: Floats  # by term: how much is gained by deciding it
    gain: Floats  # by position from the node's; then sorted
    drop: Floats  # likewise
    is_eligible: Bools  # by term
    eligible: Ints  # by level: the least that a model below can have
    level: Floats  # polynomials, with LANES numbers for each coefficient
    product: Floats


def new_bound(terms: int) -> Bound:
    """Memory for one thread."""
    mass, urgency, gain, drop = np.zeros((4, terms + 1))
    level, product = np.zeros((2, (terms + 1) * LANES))
    is_eligible, eligible = np.zeros(terms, np.bool_), np.zeros(terms, np.int64)
    return Bound(mass, urgency, gain, drop, is_eligible, eligible, level, product)


@routine
def _log_b(tree: Tree, table: Table, columns: int, rss: float) -> float:
    return float(lane(look_up(table, columns, tree.degrees / rss - tree.degrees), 0))


@inlined
def _slope(tree: Tree, table: Table, columns: int, rss: float) -> float:
    fall = _log_b(tree, table, columns, rss) - _log_b(tree, table, columns, 1.01 * rss)
    return max(100.0 * fall, 0.1) / rss


@routine
def bound_mass(
    tree: Tree,
    rules: Rules,
    table: Table,
    stack: Stack,
    size: int,
    work: Relaxation,
    bound: Bound,
    log_unit: float,
) -> int:
    """Fill in `mass`, in units of exp(log_unit), and `urgency`. Returns the most further terms."""
    node, factor = stack.node[size], stack.factor[size]
    count, terms = tree.undecided[node.position], len(tree.order) - node.position
    room = min(terms, rules.max_terms - size, tree.max_columns - node.columns)
    slack = SLACK * node_rss(tree, stack, size)
    least = max(factor[0, 0] ** 2 - slack, tree.degrees / (tree.degrees + table.reach - 1.0))

    # These guesses at a typical model affect only how tight the bound is.
    near = min(node.columns + 2, tree.max_columns)
    typical = least * (1.0 + count / max(tree.degrees - node.columns - count, 1.0))
    penalty = max(_log_b(tree, table, near - 1, typical) - _log_b(tree, table, near, typical), 0.0)
    _count_eligible(tree, rules, stack, size, bound)
    fragile, ceiling = invert(work, factor, count), least
    if fragile < 0:
        slope = _slope(tree, table, near, typical)
        _set_prices(tree, rules, stack, size, work, bound, penalty, slope)
        find_diagonal(work, count)
        find_point(work, factor, count)
        ceiling = typical = find_gains(work, factor, count)
        for j in range(count):
            typical -= work.gain[j] if work.gain[j] > work.price[j] * 1.01 else 0.0
    _sum_by_term(tree, node.position, work, bound, fragile)

    slopes = load(_SLOPES, 0) * _slope(tree, table, near, max(typical, least))
    scale = _expand(tree, rules, stack, size, bound, room, slopes, penalty)
    scale = scale + slopes * (0.0 - ceiling) + (node.log_odds - log_unit)
    _sort(bound.gain, terms)
    _sort(bound.drop, terms)
    _sum_sizes(
        tree,
        rules,
        table,
        stack,
        size,
        bound,
        (slopes, scale, penalty),
        (least, ceiling, slack),
        room,
    )
    return int(room)


@inlined
def _sum_sizes(
    tree: Tree,
    rules: Rules,
    table: Table,
    stack: Stack,
    size: int,
    bound: Bound,
    lines: tuple[Vector, Vector, float],
    limits: tuple[float, float, float],
    room: int,
) -> None:
    """For each size, raise the lines until they clear log B at both ends of the RSS's range."""
    (slopes, scale, penalty), (least, ceiling, slack), node = lines, limits, stack.node[size]
    count, terms = tree.undecided[node.position], len(tree.order) - node.position
    bound.drop[terms], widest = 0.0, 1
    for position in range(node.position, len(tree.order)):
        widest = max(widest, rules.width[tree.order[position]])
    low = high = ceiling
    for t in range(room + 1):
        start = max(low, least + max(bound.drop[t] - slack, 0.0))
        end, line = max(high, start), splat(-math.inf)
        most = min(t * widest, count - terms + t, tree.max_columns - node.columns)
        for k in range(max(t, count - (terms - t) * widest), most + 1):
            for rss in (start, end):
                height = _log_b(tree, table, node.columns + k, rss) + penalty * k
                line = maximum(slopes * rss + height, line)
        logs = line + scale + rules.prior.by_size[size + t]
        masses = load(bound.product, t * LANES) * exp(minimum(logs, 700.0))
        bound.mass[t] = smallest(masses)
        low, high = low - bound.gain[t], high - bound.gain[max(terms - 1 - t, 0)]


@inlined
def _count_eligible(tree: Tree, rules: Rules, stack: Stack, size: int, bound: Bound) -> None:
    for level in range(len(stack.chosen)):
        bound.eligible[level] = stack.eligible[size, level]
    for position in range(stack.node[size].position, len(tree.order)):
        term = tree.order[position]
        bound.is_eligible[term] = is_eligible(rules, stack.held, term)
        bound.eligible[rules.level[term]] += bound.is_eligible[term]


@inlined
def _level_prior(rules: Rules, stack: Stack, bound: Bound, level: int, more: int) -> float:
    """At least a level's share of the log prior, which falls as more terms become eligible."""
    chosen = stack.chosen[level] + more
    return level_prior(rules.prior, max(bound.eligible[level], chosen), chosen)


@inlined
def _set_prices(
    tree: Tree,
    rules: Rules,
    stack: Stack,
    size: int,
    work: Relaxation,
    bound: Bound,
    penalty: float,
    slope: float,
) -> None:
    prior = rules.prior
    by_size = prior.by_size[size] - prior.by_size[size + 1]
    for position in range(stack.node[size].position, len(tree.order)):
        term = tree.order[position]
        cost = prior.if_out[term] - prior.if_in[term] + (by_size if math.isfinite(by_size) else 0.0)
        for more in range(2):
            cost += (1 - 2 * more) * _level_prior(rules, stack, bound, rules.level[term], more)
        price = max(0.5 * (penalty + cost / rules.width[term]), 0.2) / slope
        for j in range(tree.undecided[position + 1], tree.undecided[position]):
            work.price[j] = price


@inlined
def _sum_by_term(tree: Tree, first: int, work: Relaxation, bound: Bound, fragile: int) -> None:
    """Urgency mixes three measures of a term's worth, since each alone misses some structure.

    With a nearly dependent column nothing is known, and its term must be decided first.
    """
    for position in range(first, len(tree.order)):
        gain = drop = urgency = 0.0
        for j in range(tree.undecided[position + 1], tree.undecided[position]):
            if fragile < 0:
                gain, drop = gain + work.gain[j], max(drop, work.drop[j])
                urgency += work.drop[j] / 3 + work.gain[j] + work.point[j] ** 2 * work.precision[j]
            elif j == fragile:
                urgency = 1.0
        bound.gain[position - first], bound.drop[position - first] = gain, drop
        bound.urgency[tree.order[position]] = urgency


@inlined
def _expand(
    tree: Tree,
    rules: Rules,
    stack: Stack,
    size: int,
    bound: Bound,
    room: int,
    slopes: Vector,
    penalty: float,
) -> Vector:
    """Sum prior × exp(λ·gain - penalty·columns) by size into `product`. Returns its log scale."""
    first, scale, degree = stack.node[size].position, splat(0.0), 0
    store(bound.product, 0, splat(1.0))
    for level in range(len(stack.chosen)):
        own = 0
        store(bound.level, 0, splat(1.0))
        for position in range(first, len(tree.order)):
            term = tree.order[position]
            if rules.level[term] == level:
                out = rules.prior.if_out[term] if bound.is_eligible[term] else 0.0
                taken = slopes * bound.gain[position - first] + (
                    rules.prior.if_in[term] - penalty * rules.width[term]
                )
                larger = maximum(taken, out)
                scale = scale + larger
                own = _add_term(bound.level, own, room, exp(out - larger), exp(taken - larger))
        peak = -math.inf
        for t in range(own + 1):
            peak = max(peak, _level_prior(rules, stack, bound, level, t))
        for t in range(own + 1):
            prior = math.exp(_level_prior(rules, stack, bound, level, t) - peak) + _TINY
            store(bound.level, t * LANES, load(bound.level, t * LANES) * prior + _TINY)
        degree = _multiply(bound.product, degree, bound.level, own, room)
        scale = scale + peak
    return scale


@inlined
def _add_term(polynomial: Floats, degree: int, room: int, out: Vector, taken: Vector) -> int:
    """Multiply by (out + taken·x), up to degree `room`, and return the new degree."""
    below = splat(0.0)
    for t in range(degree + 1):
        own = load(polynomial, t * LANES)
        store(polynomial, t * LANES, own * out + (below * taken + _TINY))
        below = own
    store(polynomial, (degree + 1) * LANES, below * taken + _TINY)
    return min(degree + 1, room)


@inlined
def _multiply(product: Floats, degree: int, other: Floats, other_degree: int, room: int) -> int:
    new_degree = min(degree + other_degree, room)
    for t in range(new_degree, -1, -1):
        sums = splat(_TINY)
        for i in range(max(t - other_degree, 0), min(t, degree) + 1):
            sums = sums + load(product, i * LANES) * load(other, (t - i) * LANES)
        store(product, t * LANES, sums)
    return new_degree


@routine
def _sort(values: Floats, count: int) -> None:
    """Largest first, by insertion: the walk keeps them nearly in order."""
    for i in range(1, count):
        value, j = values[i], i
        while j > 0 and values[j - 1] < value:
            values[j] = values[j - 1]
            j -= 1
        values[j] = value
