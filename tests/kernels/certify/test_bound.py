"""The bound at single nodes, where no sum over many nodes can hide a violation."""

import math

import naive
import numpy as np
import pytest
from scipy.special import logsumexp

from bayesift.kernels.certify.prune import IN, OPEN, OUT
from bayesift.methods.certify.job import PruningJob, PruningTask
from bayesift.methods.enumeration.tree import TreePlan
from bayesift.model_list import ModelList
from bayesift.tally import Retention


@pytest.mark.parametrize("seed", range(36))
def test_each_subtree_is_bounded_and_its_parts_add_up(seed, monkeypatch):
    monkeypatch.setattr("bayesift.methods.certify.job._WHOLE_TERMS", 0)
    case, rng = naive.random_case(seed), np.random.default_rng(seed)
    problem = case.fit(**naive.random_settings(seed, case))._problem
    space, p = problem.space, len(case.terms)
    models = ModelList.concatenate(list(space.batches(4096)))
    logs = space.log_prior(models) + problem.evidence.log_bayes_factors(models)
    held = models.incidence(p).toarray() > 0
    job = PruningJob(TreePlan(problem.evidence, space, Retention.seeded(2, p, 0)))
    for _ in range(12):
        decided = (space.rules.level == 0) & (rng.random(p) < rng.random())
        model = held[rng.choice(np.flatnonzero(logs > -np.inf))]
        subtree = np.where(decided, np.where(model, IN, OUT), OPEN).astype(np.int8)
        truth = logsumexp(logs[(held == model)[:, decided].all(axis=1)])
        for height in (60, 0, -3, -80):
            task = PruningTask(subtree[None], truth + height, -math.inf, -math.inf)
            piece, left = job(task, np.zeros(1, np.bool_))
            assert len(left) == 0
            assert piece.tally.log_mass <= truth + 1e-9
            assert np.logaddexp(piece.tally.log_mass, piece.log_skipped) >= truth - 1e-9
        assert piece.tally.log_mass == pytest.approx(truth, abs=1e-9)
