"""Finish the subtree under a node of the stack at once, as a block or by pairs."""

import math
from typing import NamedTuple

import numpy as np

from bayesift.kernels.block import (
    LANE_TERMS,
    MAX_COLUMNS,
    MAX_TERMS,
    Block,
    arrange,
    gather,
    load_root,
    scale_sums,
)
from bayesift.kernels.expansion import CELLS
from bayesift.kernels.jit import inlined, separate
from bayesift.kernels.kept import NEGLIGIBLE, Kept, is_under, least_log_b
from bayesift.kernels.leaves import (
    BITS_SET,
    Floors,
    Leaves,
    choose_cell,
    describe,
    exponentiate,
    floors_of,
    keep,
    look_up_leaves,
    weigh_by_expansion,
)
from bayesift.kernels.levels import MASS, V, clear, fold, lift, summed, take_in
from bayesift.kernels.pairs import sum_pairs
from bayesift.kernels.rules import Rules, is_eligible, level_prior
from bayesift.kernels.simd import LANES, greater_lanes, largest, load, smallest, splat, store, total
from bayesift.kernels.stack import Stack, Sums, Tree, has_room, rescale
from bayesift.kernels.table import Table
from bayesift.kernels.tile import (
    MOST_UNROLLED,
    TILE_TERMS,
    ascend,
    descend,
    merge_unrolled,
    take_unrolled,
)

DECLINED = -1
_FAINT = math.exp(NEGLIGIBLE)
_TAKES = (np.arange(LANES) >> np.arange(LANE_TERMS)[:, None] & 1) * 1.0  # [lanes' term, lane]


class WalkMemory(NamedTuple):
    """What one task's walk works in."""

    stack: Stack
    block: Block
    leaves: Leaves
    sums: Sums
    kept: Kept


@separate
def finish(tree: Tree, rules: Rules, table: Table, work: WalkMemory, size: int) -> int:
    """Sum all that is left below a node. The result is DECLINED, or as for `walk`."""
    stack, block, leaves, sums, kept = work.stack, work.block, work.leaves, work.sums, work.kept
    node = stack.node[size]
    terms, singles = gather(tree, rules, stack, size, block)
    room = min(rules.max_terms - size, tree.max_columns - node.columns, terms)
    by_pairs = room <= 2 and terms == singles
    # Under a tight cap nearly all of a block's leaves would be past it.
    if terms < 0 or not (by_pairs or terms <= min(2 * room + 3, MAX_TERMS)):
        return DECLINED
    tiled = TILE_TERMS if singles >= TILE_TERMS else 0
    in_lanes = 0 if by_pairs else min(terms - tiled, LANE_TERMS)
    arrange(tree, block, terms, tiled, in_lanes)
    columns, in_step = block.left[terms], terms - in_lanes
    if not (by_pairs or (columns <= MAX_COLUMNS and load_root(tree, stack, size, block, columns))):
        return DECLINED
    _set_priors(tree, rules, stack, size, block, room, room if by_pairs else in_step, leaves)
    if by_pairs:
        return sum_pairs(
            tree, rules, table, stack, size, block, terms, room, leaves.prior, sums, kept
        )

    for bit in range(LANE_TERMS + tiled):
        t = in_step + bit if bit < LANE_TERMS else bit - LANE_TERMS
        leaves.terms[bit] = block.terms[t] if t < terms else -1
    describe(leaves, tiled, rules, tree.draws)
    root, root_sums = block.nodes[0], block.sums[0]
    for t in range(terms - 1, in_step - 1, -1):
        for k in range(block.left[t + 1], block.left[t], -1):
            take_in(root, root, k, load(_TAKES[t - in_step], 0))
    block.above[0].columns, block.above[0].draw = node.columns, node.draw
    depth = taken = 0
    floors, is_faint = floors_of(kept, sums.shift[0]), True
    while True:
        floors, is_faint = _sum_tile(
            tree, table, work, size, tiled, columns, depth, floors, is_faint
        )
        depth, taken = _advance(tree, rules, size, block, tiled, in_step, depth, taken, kept)
        if not taken:
            break
    for t in range(in_step, terms):
        store(block.by_term[t], 0, load(root_sums, MASS) * load(_TAKES[t - in_step], 0))
        for k in range(block.left[t] + 1, block.left[t + 1] + 1):
            lift(root, root_sums, k)
    _add_to_node(stack, size, block, terms, in_lanes, sums)
    return 0


@inlined
def _advance(
    tree: Tree,
    rules: Rules,
    size: int,
    block: Block,
    tiled: int,
    in_step: int,
    depth: int,
    taken: int,
    kept: Kept,
) -> tuple[int, int]:
    """Go to the next tile, by counting in binary: bit t of `taken` is for term t. It ends at 0."""
    for t in range(tiled, in_step):
        term, rest, last, above = (
            block.terms[t],
            block.left[t],
            block.left[t + 1],
            block.above[depth],
        )
        node, sums = block.nodes[depth], block.sums[depth]
        is_unrolled = TILE_TERMS <= rest == last - 1 < MOST_UNROLLED
        if taken >> t & 1:
            store(block.by_term[t], 0, load(block.by_term[t], 0) + load(sums, MASS))
            if is_unrolled:
                merge_unrolled(node, sums, block.sums[depth - 1], last)
            else:
                for k in range(rest + 1, last + 1):
                    lift(node, sums, k)
                fold(sums, block.sums[depth - 1], rest, last)
            depth, taken = depth - 1, taken - (1 << t)
        elif has_room(tree, rules, size + depth, above.columns, term):
            child, below = block.nodes[depth + 1], block.above[depth + 1]
            if is_unrolled:
                take_unrolled(node, child, last)
            else:
                for k in range(last, rest, -1):
                    take_in(node if k == last else child, child, k, splat(1.0))
            below.columns, below.draw = above.columns + last - rest, above.draw + tree.draws[term]
            below.log_odds = above.log_odds + (rules.prior.if_in[term] - rules.prior.if_out[term])
            kept.path[size + depth] = term
            return depth + 1, taken + (1 << t)
        else:
            clear(sums, summed(rest + 1, -1), last)
    return depth, taken


@inlined
def _sum_tile(
    tree: Tree,
    table: Table,
    work: WalkMemory,
    size: int,
    tiled: int,
    columns: int,
    depth: int,
    floors: Floors,
    is_faint: bool,
) -> tuple[Floors, bool]:
    """Find the sums at a depth. A block with too few single columns has tiles of one leaf.

    Negligible tiles come in runs, so one is tested only after one whose weights were *faint*.
    """
    stack, block, leaves, sums, kept = work.stack, work.block, work.leaves, work.sums, work.kept
    node, own, above, count = block.nodes[depth], block.sums[depth], block.above[depth], 1 << tiled
    cell = CELLS
    if tiled:
        if leaves.columns[LANES - 1] <= LANE_TERMS:
            cell = choose_cell(leaves, largest(load(node, 0)), above, depth, sums.shift[0])
        descend(node, leaves.pivots, leaves.rss)
    else:
        store(leaves.rss, 0, load(node, 0))
    least, nu = smallest(load(leaves.rss, (count - 1) * LANES)), tree.degrees
    widest = above.columns + int(leaves.columns[count * LANES - 1])
    if is_faint and is_under(
        table, above.columns, widest, nu / least - nu, least_log_b(sums, kept)
    ):
        clear(own, V, tiled)
        return floors, True
    is_weighed, is_light, is_faint = False, False, True
    if least >= leaves.expansion.lower[cell]:
        peaks, is_light = weigh_by_expansion(leaves, cell, above, floors)
        is_weighed, is_faint = not greater_lanes(peaks, 1.0), not greater_lanes(peaks, _FAINT)
    if not is_weighed:
        peak = look_up_leaves(leaves, count, table, nu, above, depth)
        if peak > sums.shift[0]:
            scale_sums(block, depth, columns, math.exp(sums.shift[0] - peak))
            rescale(tree, stack, size, sums, peak)
            floors = floors_of(kept, peak)
        exponentiate(leaves, count, sums.shift[0])
    if not (is_weighed and is_light) and keep(
        leaves, count, table, nu, above, depth, kept, size, floors
    ):
        floors = floors_of(kept, sums.shift[0])
    if tiled:
        ascend(leaves.sums, leaves.pivots, own, block.by_term, block.by_depth[depth])
    else:
        for at in range(0, summed(1, -1), LANES):
            store(own, at, load(leaves.sums, at))
        store(block.by_depth[depth], 0, load(block.by_depth[depth], 0) + load(own, MASS))
    return floors, is_faint


@inlined
def _add_to_node(
    stack: Stack, size: int, block: Block, terms: int, in_lanes: int, sums: Sums
) -> None:
    for t in range(terms):
        sums.inclusion[block.terms[t]] += total(load(block.by_term[t], 0))
        store(block.by_term[t], 0, splat(0.0))
    for depth in range(terms - in_lanes + 1):
        for i in range(1 << in_lanes):
            sums.sizes[size + depth + BITS_SET[i]] += block.by_depth[depth, i]
        store(block.by_depth[depth], 0, splat(0.0))
    own = block.sums[0]
    stack.node[size].mass += total(load(own, MASS))
    stack.node[size].variance += total(load(own, V))
    for i in range(block.left[terms] + 1):
        stack.first[size, block.columns[i]] += total(load(own, summed(i, -1)))
        for j in range(i + 1):
            one, other = block.columns[i], block.columns[j]
            stack.second[size, max(one, other), min(one, other)] += total(load(own, summed(i, j)))


@inlined
def _set_priors(
    tree: Tree,
    rules: Rules,
    stack: Stack,
    size: int,
    block: Block,
    room: int,
    in_step: int,
    leaves: Leaves,
) -> None:
    """Find a leaf's log prior, apart from its own terms' odds, by how many of them it holds."""
    node, prior, eligible = stack.node[size], rules.prior, stack.eligible[size]
    shared = node.log_odds
    for position in range(node.position, len(tree.order)):
        term = tree.order[position]
        if is_eligible(rules, stack.held, term):
            eligible[rules.level[term]] += 1
            shared += prior.if_out[term]
    own = rules.level[block.terms[0]] if room else 0
    for level in range(len(eligible)):
        if level != own:
            shared += level_prior(prior, eligible[level], stack.chosen[level])
    for depth in range(in_step + 1):
        for i in range(LANES):
            more = depth + BITS_SET[i]
            if more > room:
                leaves.prior[depth, i] = -math.inf
            else:
                own_share = level_prior(prior, eligible[own], stack.chosen[own] + more)
                leaves.prior[depth, i] = shared + own_share + prior.by_size[size + more]
