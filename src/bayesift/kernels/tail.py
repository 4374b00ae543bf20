"""Finish the subtree under a depth-first node as one breadth-first block."""

import math

from bayesift.kernels.block import (
    ROOT_TERMS,
    TILE_TERMS,
    Block,
    enter_tile,
    gather,
    leave_tile,
    load_root,
    scale_sums,
)
from bayesift.kernels.jit import inlined
from bayesift.kernels.leaves import Above, Kept, Leaves, describe, score, terms_in_lane, weigh
from bayesift.kernels.levels import MASS, STRIDE, T, U, V, ascend, descend, entry
from bayesift.kernels.rules import Rules, is_eligible, level_prior
from bayesift.kernels.simd import LANES
from bayesift.kernels.stack import Stack, Sums, Tree, rescale
from bayesift.kernels.table import Table


@inlined
def finish(
    tree: Tree,
    rules: Rules,
    table: Table,
    stack: Stack,
    size: int,
    block: Block,
    leaves: Leaves,
    sums: Sums,
    kept: Kept,
) -> bool:
    """Sum all that is left below a node as one block, if it can be one."""
    terms, columns = gather(tree, rules, stack, size, block)
    if terms < 0 or not load_root(tree, stack, size, block, columns):
        return False
    outer = max(terms - TILE_TERMS, 0)
    shared = min(outer, ROOT_TERMS)
    inner_terms, inner_widths = block.terms[outer:terms], block.widths[outer:terms]
    rest, roots, count = int(inner_widths.sum()), 1 << shared, 1 << (shared + terms - outer)
    describe(leaves, block.terms[:shared], inner_terms, rules, tree.draws)
    _set_priors(tree, rules, stack, size, block, terms, leaves)

    descend(block.lanes, block.widths[:outer], columns, 1)
    for first in range(0, 1 << outer, roots):
        above = _above(tree, rules, stack, size, block, first, kept)
        if above.size > rules.max_terms or above.columns > tree.max_columns:
            scale_sums(block, first, roots, rest, 0.0)
            continue
        enter_tile(block, first, rest)
        descend(block.tile, inner_widths, rest, roots)
        peak = score(leaves, block.tile, count, table, tree.degrees, above)
        if peak > sums.shift[0]:
            ratio = math.exp(sums.shift[0] - peak)
            scale_sums(block, 0, first, rest, ratio)
            for n in range(len(leaves.mass)):
                leaves.mass[n] *= ratio
            rescale(tree, stack, size, sums, peak)
        weigh(leaves, block.tile, count, kept, above, sums.shift[0])
        ascend(block.tile, inner_terms, inner_widths, 0, count, sums.inclusion)
        leave_tile(block, first, rest)
    ascend(block.lanes, block.terms[:outer], block.widths[:outer], rest, 1 << outer, sums.inclusion)
    _add_to_node(stack, size, block, terms, columns, leaves, sums)
    return True


@inlined
def _above(
    tree: Tree, rules: Rules, stack: Stack, size: int, block: Block, first: int, kept: Kept
) -> Above:
    """What all leaves share in the tile whose first root is that lane of the block."""
    held, columns, draw, log_odds = size, stack.node[size].columns, stack.node[size].draw, 0.0
    t = ROOT_TERMS
    while first >> t:
        if first >> t & 1:
            term = block.terms[t]
            kept.path[held] = term
            held, columns, draw = held + 1, columns + rules.width[term], draw + tree.draws[term]
            log_odds += rules.prior.if_in[term] - rules.prior.if_out[term]
        t += 1
    return Above(held, held - size, columns, log_odds, draw)


@inlined
def _add_to_node(
    stack: Stack, size: int, block: Block, terms: int, columns: int, leaves: Leaves, sums: Sums
) -> None:
    for n in range(max(terms + 1 - ROOT_TERMS, 1) * LANES):
        sums.sizes[size + terms_in_lane(n)] += leaves.mass[n]
        leaves.mass[n] = 0.0
    stack.node[size].mass += block.lanes[MASS]
    stack.node[size].variance += block.lanes[V]
    for i in range(columns + 1):
        stack.first[size, block.columns[i]] += block.lanes[T + i * STRIDE]
        for j in range(i + 1):
            stack.second[size, block.columns[i], block.columns[j]] += block.lanes[U + entry(i, j)]


@inlined
def _set_priors(
    tree: Tree, rules: Rules, stack: Stack, size: int, block: Block, terms: int, leaves: Leaves
) -> None:
    """Find a leaf's log prior, apart from its own terms' odds, by how many of them it holds."""
    node, prior, eligible = stack.node[size], rules.prior, stack.eligible[size]
    shared = node.log_odds
    for position in range(node.position, len(tree.order)):
        term = tree.order[position]
        if is_eligible(rules, stack.held, term):
            eligible[rules.level[term]] += 1
            shared += prior.if_out[term]
    own = rules.level[block.terms[0]] if terms else 0
    for level in range(len(eligible)):
        if level != own:
            shared += level_prior(prior, eligible[level], stack.chosen[level])
    for n in range(max(terms + 1 - ROOT_TERMS, 1) * LANES):
        more = terms_in_lane(n)
        if n >= 1 << terms or size + more > rules.max_terms:
            leaves.prior[n] = -math.inf
        else:
            own_share = level_prior(prior, eligible[own], stack.chosen[own] + more)
            leaves.prior[n] = shared + own_share + prior.by_size[size + more]
