import copy

import naive
import numba
import numpy as np
import pytest

import bayesift as bs
from bayesift.kernels.chain import state
from bayesift.kernels.chain.cache import ScoreCache
from bayesift.methods.subspace import Subspace, place
from bayesift.model_list import ModelList


@numba.njit
def look(chain):
    """The log prior, and for each term its change and whether it can be flipped."""
    changes, allowed = np.empty(len(chain.terms)), np.empty(len(chain.terms), np.bool_)
    for term in range(len(changes)):
        changes[term], allowed[term] = state.flip_change(chain, term), state.can_flip(chain, term)
    return state.log_prior(chain), changes, allowed


@numba.njit
def flip_each(chain, terms):
    for term in terms:
        state.flip(chain, term)


def chain_and_space(seed):
    case = naive.random_case(seed)
    settings = naive.random_settings(seed, case)
    if seed % 5 == 4:
        settings["space"] = bs.spaces.Nested()
    problem = case.fit(**settings)._problem
    stream, stop = np.ones(1, np.uint64), np.zeros(1, np.bool_)
    subspace = Subspace(problem.evidence, problem.space)
    return subspace.run(
        lambda chain: chain, stream, stop, lambda: ScoreCache.empty(1)
    ), problem.space


def snapshot(chain):
    arrays = chain.terms, chain.place, chain.held, chain.has_parents, chain.eligible, chain.chosen
    return [chain.now.tolist(), *(array.tolist() for array in arrays)]


@pytest.mark.parametrize("seed", range(21))
def test_agrees_with_the_lattice_through_models_and_other_subsets(seed):
    (chain, space), rng = chain_and_space(seed), np.random.default_rng(seed)
    rules, count = space.rules, len(space.names)
    models = [model for batch in space.batches(100) for model in batch]
    any_size = copy.copy(space)
    any_size.rules = rules._replace(prior=rules.prior._replace(by_size=np.zeros(count + 1)))
    for _ in range(25):
        start = np.array(models[rng.integers(len(models))], np.int64)
        flipped = rng.permutation(count)[: rng.integers(4)]
        place(chain, start)
        flip_each(chain, flipped)
        model = {*start} ^ {*flipped}
        before = snapshot(chain)
        log_prior, changes, allowed = look(chain)

        assert snapshot(chain) == before
        assert {*chain.terms[: len(model)]} == {*np.flatnonzero(chain.held)} == model
        np.testing.assert_array_equal(chain.terms[chain.place], np.arange(count))
        np.testing.assert_allclose(log_prior, space.log_prior(ModelList.of([model])), atol=1e-11)
        if log_prior > -np.inf:
            neighbours = ModelList.of(model ^ {term} for term in range(count))
            np.testing.assert_allclose(log_prior + changes, space.log_prior(neighbours), atol=1e-11)
            np.testing.assert_array_equal(allowed, np.isfinite(any_size.log_prior(neighbours)))
