"""Choose control variates: sums over terms of the chains' `drift`.

Any such sum has mean 0. A term in doubt gets one of its own. With thousands of rare terms, their
comings and goings make most of the error, and they are too many to regress on. So they are summed,
each weighted by how far it would move a term in doubt.
"""

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.design import Design

_IN_DOUBT = 0.005  # the posterior variance from which a term is worth watching
_MOST_WATCHED = 96
_MANY_RARE = 0.2  # the expected number of rare terms in a model, from which they are summed
_CERTAIN = 0.95


def choose_controls(
    design: Design, terms: Ints, inclusion: Floats, most: int
) -> tuple[Ints, Floats]:
    """The places among some terms to watch, and those terms by controls, the most useful first."""
    inclusion = inclusion[terms]
    doubt = inclusion * (1 - inclusion)
    watched = np.argsort(-doubt, kind="stable")[:_MOST_WATCHED]
    watched = watched[doubt[watched] > _IN_DOUBT]
    is_rare = inclusion < 0.5
    is_rare[watched[: most // 3]] = False
    sums = np.empty((len(inclusion), 0))
    if len(inclusion) > most and inclusion[is_rare].sum() > _MANY_RARE:
        pulls = _pulls(design, terms, terms[inclusion > _CERTAIN], watched[: most // 2])
        sums = np.column_stack([np.ones(len(inclusion)), pulls]) * is_rare[:, None]
    own = watched[: max(most - sums.shape[1], 0)]
    weights = np.column_stack([sums, np.arange(len(inclusion))[:, None] == own])
    return watched, np.ascontiguousarray(weights)


def _pulls(design: Design, terms: Ints, certain: Ints, watched: Ints) -> Floats:
    """Terms by watched terms: about how much one's entry takes from the other's link to y."""
    factor, firsts = design.reduction.factor, design.starts[terms]
    held = [column for term in certain for column in range(*design.starts[term : term + 2])]
    basis = np.linalg.qr(factor[:, held])[0]
    wanted = factor[:, np.append(firsts[watched], -1)]
    products = factor[:, firsts].T @ (wanted - basis @ (basis.T @ wanted))
    return products[:, :-1] * products[:, -1:]
