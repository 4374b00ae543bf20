import gc
import weakref
from functools import partial

import naive
import numba
import numpy as np
import pytest

from bayesift.kernels.chain.cache import ScoreCache
from bayesift.kernels.chain.state import evaluate
from bayesift.methods import Hybrid
from bayesift.methods.subspace import Subspace, best_scored, place
from bayesift.model_list import ModelList
from bayesift.options import build_problem
from bayesift.spaces import Subsets

DATA = naive.correlated(0, 80, 12, signals=6)
STREAM, GO_ON = np.ones(1, np.uint64), np.zeros(1, np.bool_)
log_posterior = numba.njit(lambda chain: evaluate(chain))


def run(subspace, action, capacity=10_000, **options):
    return subspace.run(action, STREAM, GO_ON, partial(ScoreCache.empty, capacity), **options)


def test_a_chain_over_some_terms_and_their_ancestors_scores_as_the_whole_problem_does():
    problem = build_problem("y ~ .", DATA, space=Subsets(requires={"x9": "x4", "x4": "x1"}))
    subspace = Subspace(problem.evidence, problem.space, [9, 2, 7])
    assert subspace.numbers.tolist() == [1, 2, 4, 7, 9]

    def search(chain):
        Hybrid().restart(chain, subspace)
        return best_scored(chain)

    found = run(subspace, search, keep=20)
    assert len(found) > 10
    np.testing.assert_allclose(found.log_weights, problem.log_posterior(found.models))


@pytest.mark.parametrize(
    ("model", "added", "dropped", "expected"),
    [
        ([0], [9], [], [0, 1, 4, 9]),
        ([0, 1, 4, 9], [], [4], [0, 1]),
        ([0, 2, 3, 5], [2, 6, 7, 8], [], [2, 6, 7, 8]),
    ],
    ids=["parents enter", "orphans leave", "a cap spares the added terms"],
)
def test_forced_terms_take_others_with_them(model, added, dropped, expected):
    space = Subsets(requires={"x9": "x4", "x4": "x1"}, max_size=4)
    problem = build_problem("y ~ .", DATA, space=space)

    def move(chain):
        place(chain, model, added, dropped)
        return np.flatnonzero(chain.held).tolist(), log_posterior(chain)

    terms, value = run(Subspace(problem.evidence, problem.space), move)
    assert terms == expected
    assert value == pytest.approx(problem.log_posterior(ModelList.of([expected]))[0])


def test_a_chain_that_is_stopped_leaks_no_array():
    problem = build_problem("y ~ .", DATA)
    subspace = Subspace(problem.evidence, problem.space)

    def search(chain):
        Hybrid().restart(chain, subspace)
        assert len(chain.cache.contents()[0]) == 5
        return [weakref.ref(array) for array in (chain.terms, *chain.cache)]

    arrays = run(subspace, search, capacity=5, target=np.inf)
    gc.collect()
    assert all(array() is None for array in arrays)
