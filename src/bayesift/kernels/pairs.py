"""Finish a node that has room for at most two more columns, however many terms are left.

A block would carry all their cross-products to each leaf. Here a model costs one inner product.
"""

import math

from bayesift.arrays import Floats
from bayesift.kernels.block import Block
from bayesift.kernels.jit import inlined, separate
from bayesift.kernels.kept import Kept, least_log_b, offer
from bayesift.kernels.rules import Rules
from bayesift.kernels.simd import lane
from bayesift.kernels.stack import Stack, Sums, Tree, rescale
from bayesift.kernels.table import Table, look_up
from bayesift.kernels.vectors import dot


@separate
def _product(factor: Floats, i: int, j: int, count: int) -> float:
    return dot(factor[i, i:count], factor[j, i:count])


@inlined
def _refit(factor: Floats, i: int, j: int, count: int, l: float, slope: float) -> tuple[float, ...]:
    """Column j's pivot, its coefficient and the RSS, from residuals in place of cross-products."""
    pivot = cross = rss = 0.0
    for c in range(count):
        x = factor[j, c] - l * factor[i, c]
        pivot, cross = pivot + x * x, cross + x * (factor[0, c] - slope * factor[i, c])
    b = cross / pivot if j else 0.0
    for c in range(count):
        rss += (factor[0, c] - slope * factor[i, c] - b * (factor[j, c] - l * factor[i, c])) ** 2
    return pivot, b, rss


@inlined
def sum_pairs(
    tree: Tree,
    rules: Rules,
    table: Table,
    stack: Stack,
    size: int,
    block: Block,
    terms: int,
    room: int,
    prior: Floats,
    sums: Sums,
    kept: Kept,
) -> int:
    """Add the models with columns i > j, where 0 stands for none. The result is as for `walk`."""
    node, factor, first, second = (
        stack.node[size],
        stack.factor[size],
        stack.first[size],
        stack.second[size],
    )
    count, odds = tree.undecided[node.position] + 1, rules.prior
    squares, fits, whole = block.squares, block.fits, _product(factor, 0, 0, count)
    for a in range(terms + 1):
        i, one = block.columns[a], block.terms[a - 1]
        squares[a] = _product(factor, i, i, count)
        fits[a] = _product(factor, i, 0, count) if a else 0.0
        if a and not squares[a] > tree.tolerance[i] ** 2:
            continue
        inverse = 1.0 / squares[a] if a else 0.0
        slope, kept.path[size] = fits[a] * inverse, one
        for b in range(a if a and room > 1 else 1):
            j, other, more = block.columns[b], block.terms[b - 1], (a > 0) + (b > 0)
            cross = _product(factor, i, j, count) if b else 0.0
            l = cross * inverse
            pivot, along = squares[b] - l * cross, fits[b] - l * fits[a]
            beta = along / pivot
            rss = whole - slope * fits[a] - along * beta
            if not pivot * rss * tree.max_inflation > squares[b] * whole:
                pivot, beta, rss = _refit(factor, i, j, count, l, slope)
            if b and not pivot > tree.tolerance[j] ** 2:
                continue
            kept.path[size + 1] = other
            if rss < tree.tolerance[0] ** 2:
                return size + more
            values = look_up(table, node.columns + more, tree.degrees / rss - tree.degrees)
            log_weight, draw = lane(values, 0) + prior[more, 0], node.draw
            if lane(values, 0) < least_log_b(sums, kept) or log_weight == -math.inf:
                continue
            for t in range(size, size + more):
                log_weight += odds.if_in[kept.path[t]] - odds.if_out[kept.path[t]]
                draw += tree.draws[kept.path[t]]
            if log_weight > sums.shift[0]:
                rescale(tree, stack, size, sums, log_weight)
            offer(kept, size + more, log_weight, draw)

            weight = math.exp(log_weight - sums.shift[0])
            values = values * weight
            mean, square, variance = lane(values, 1), lane(values, 2), lane(values, 3)
            alpha, spread = slope - l * beta, variance / pivot if b else 0.0
            node.mass, node.variance = node.mass + weight, node.variance + variance
            sums.sizes[size + more] += weight
            for t in range(size, size + more):
                sums.inclusion[kept.path[t]] += weight
            for k, coefficient in ((0, -1.0), (j, beta), (i, alpha)):
                first[k] += mean * coefficient
                second[k, 0] -= square * coefficient
            second[j, j] += square * beta * beta + spread
            second[i, j] += square * alpha * beta - spread * l
            second[i, i] += square * alpha * alpha + spread * l * l + variance * inverse
    return 0
