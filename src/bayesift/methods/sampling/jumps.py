"""Choose the jumps that link a posterior's modes."""

import numpy as np
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.special import softmax

from bayesift.archive import Arrays
from bayesift.arrays import Floats
from bayesift.kernels.rules import Rules
from bayesift.methods.sets import keys_of
from bayesift.model_space.graph import ancestry, parents_of
from bayesift.tally import Weighted

_NEAREST = 2
_TICKETS = 4096
_MOST_CHILDREN, _LINEAGE = 64, 0.3  # how many terms get jumps with their parents, and their merit

# A mode's own weight says only roughly how much mass lies around it, so weights are tempered.
TEMPERATURE = 3.0
_BREADTH = 5.0  # A low mode may hold this many times the mass that its weight suggests.

# A minor mode must be visited often and briefly, or its rare, long visits would hide the error.
# So jumps lose merit only from this depth on, or if so short that single flips could do the same.
_MINOR, _FAR = 8.0, 4

Jump = frozenset[frozenset[int]]  # the two sets of terms that it exchanges


def mass_elsewhere(modes: Weighted, terms: int) -> Floats:
    """By term, a high guess at the mass around the modes that differ in it from the first."""
    mass, first = (
        softmax(modes.log_weights) @ modes.models.incidence(terms),
        modes.models.members[0],
    )
    mass[first[first >= 0]] = (1 - mass[first[first >= 0]]).clip(0)
    return np.asarray(_BREADTH * mass)


def link(
    modes: Weighted, occupied: Weighted, terms: int, swap_merit: float = 1.0
) -> dict[Jump, float]:
    """Jumps that connect all modes, which come best first. Each has a merit of at most 1."""
    held, sets = modes.models.incidence(terms), [frozenset(mode) for mode in modes.models]
    distances = np.add.outer(modes.models.sizes, modes.models.sizes) - 2 * (held @ held.T).toarray()
    merit: Floats = np.minimum(
        np.exp((modes.log_weights - modes.log_weights[0] + _MINOR) / TEMPERATURE), 1
    )
    merit[np.isin(keys_of(modes.models), keys_of(occupied.models))] = 1.0
    pairs = np.transpose(minimum_spanning_tree(distances).nonzero()).tolist()
    for a in range(1, len(sets)):
        pairs += [(a, b) for b in (0, *np.argsort(distances[a, :a], kind="stable")[:_NEAREST])]
    sizes = modes.models.sizes
    _, parts = connected_components((distances <= 2) & (np.abs(sizes[:, None] - sizes) < 2))
    jumps: dict[Jump, float] = {}
    for a, b in pairs:
        jump = frozenset([sets[a] - sets[b], sets[b] - sets[a]])
        own = min(merit[a], merit[b]) * min(distances[a, b] / _FAR, 1) ** 2
        jumps[jump] = max(jumps.get(jump, 0.0), own * (swap_merit if parts[a] == parts[b] else 1))
    return jumps


def lineages(rules: Rules, inclusion: Floats) -> dict[Jump, float]:
    """Jumps that take a term in or out with a parent, or with all that it needs.

    A cube may matter though its square does not. Single flips then pass through a poor model, so
    seldom that their visits, or the lack of any, would hide the error.
    """
    children, jumps = np.flatnonzero(rules.level), {}
    for term in children[np.argsort(-inclusion[children], kind="stable")[:_MOST_CHILDREN]].tolist():
        for terms in (ancestry(rules, term), *({term, each} for each in parents_of(rules, term))):
            jumps[frozenset([frozenset(terms), frozenset()])] = _LINEAGE
    return jumps


def jump_table(jumps: dict[Jump, float], need: Floats) -> Arrays:
    """The arrays of `Jumps`. Tickets go by merit, times the most need of any term moved."""
    pairs = [sorted(map(sorted, jump)) for jump in jumps]
    merit = np.fromiter(jumps.values(), float) * [need[a + b].max() for a, b in pairs]
    tickets = np.ceil(_TICKETS * merit / max(merit.sum(), 1e-300)).astype(np.int64)
    return {
        "starts": np.cumsum([0, *(len(a + b) for a, b in pairs)]),
        "terms": np.array([term for a, b in pairs for term in a + b], np.int64),
        "sides": np.array([term in a for a, b in pairs for term in a + b], np.bool_),
        "tickets": np.repeat(np.arange(len(pairs)), tickets),
    }
