import naive
import pytest

from bayesift.methods.sampling.scan import GibbsScan
from bayesift.options import build_problem
from bayesift.priors import IntrinsicBayesFactor


def test_a_step_costs_in_proportion_to_the_training_samples():
    data, seconds = naive.correlated(0, 60, 18), []
    for samples in (100, 400):
        problem = build_problem("y ~ .", data, prior=IntrinsicBayesFactor(samples))
        seconds.append(GibbsScan(problem.evidence, problem.space, {}).pace.seconds)
    assert seconds[1] == pytest.approx(4 * seconds[0])
