"""Markov chain Monte Carlo model composition: the classical sampler."""

from dataclasses import dataclass

from bayesift.archive import Arrays
from bayesift.kernels.chain.state import Chain
from bayesift.kernels.sampling.scans import run_mc3
from bayesift.kernels.sampling.visits import Visits
from bayesift.methods.base import Method
from bayesift.methods.enumeration import Enumerate
from bayesift.methods.sampling.driver import StoppingRule, check_run, run_chains
from bayesift.methods.sampling.method import is_a_list
from bayesift.methods.sampling.outcome import outcome_of
from bayesift.methods.sampling.sampler import Pace, Sampler
from bayesift.methods.search import MC3Search
from bayesift.problem import Problem
from bayesift.running import Runner
from bayesift.tally import Outcome


@dataclass(frozen=True)
class MC3(Method, MC3Search):
    """Madigan and York's Metropolis sampler, with plain visit frequencies: a baseline.

    Each step proposes to flip a random term, or to exchange terms. `Sample` is far more precise
    for the same time, and moves between modes that this may never leave.

    Parameters
    ----------
    iterations : int
        The counted steps of all chains together. Each first makes a tenth more, uncounted.
    chains : int
        How many chains share them, from scattered starts.
    evaluations : int, optional
        For `search` only: how many distinct models to score.

    Examples
    --------
    >>> import bayesift as bs
    >>> post = bs.fit("y ~ .", bs.datasets.load("hald"), method=MC3(iterations=20_000))
    >>> post.exactness, post.highest_model.terms
    ('sampled', ('x1', 'x2'))
    """

    iterations: int = 200_000
    chains: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        check_run(self.chains, self.iterations)

    def run(self, problem: Problem, runner: Runner) -> Outcome:
        if is_a_list(problem.space):
            return Enumerate().run(problem, runner)
        sampler = _Metropolis(problem.evidence, problem.space, {})
        rule = StoppingRule(self.chains, steps=self.iterations)
        return outcome_of(problem, run_chains(sampler, rule, problem, runner))


class _Metropolis(Sampler):
    @property
    def pace(self) -> Pace:
        # A term is offered a flip once in 2p steps, so rarer states than that go unseen.
        return Pace(1, 1, self.seconds_per_score, blur=2.0 * self.terms)

    def fill(self, chain: Chain, visits: Visits, state: Arrays) -> Arrays:
        run_mc3(chain, visits)
        visits.inclusion[:] = visits.presence
        return {}
