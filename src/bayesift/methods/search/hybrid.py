"""The default search."""

from dataclasses import dataclass

import numpy as np

from bayesift.kernels.chain.state import Chain
from bayesift.kernels.search.forecast import Forecast
from bayesift.kernels.search.hybrid import run_hybrid
from bayesift.kernels.search.population import Population
from bayesift.methods.search.base import SearchMethod
from bayesift.methods.subspace import Subspace
from bayesift.model_list import ModelList
from bayesift.tally import Weighted

PATIENCE = 150  # generations
_MEMBERS = 13


@dataclass(frozen=True)
class Hybrid(SearchMethod):
    """A combination of genetic, tabu and annealing search that has nothing to tune.

    A small population of local optima breeds by crossover and mutation. A tabu search improves
    each child, and evaluates only the flips that earlier evaluations leave a chance. A
    temperature, which rises while nothing improves, decides who breeds and who survives.

    Parameters
    ----------
    evaluations : int, optional
        How many distinct models to score. By default, it restarts until its restarts agree.

    Examples
    --------
    >>> import bayesift as bs
    >>> bs.search("y ~ .", bs.datasets.load("fls"), method=Hybrid(evaluations=2000)).evaluations
    2000
    """

    def restart(self, chain: Chain, subspace: Subspace) -> None:
        breed(chain, subspace, new_forecast(chain, subspace), PATIENCE)


def new_forecast(chain: Chain, subspace: Subspace) -> Forecast:
    """One that any number of the chain's climbs can share."""
    degrees = subspace.evidence.dimensions.degrees
    return Forecast.empty(subspace.directions, chain.budget.room, degrees)


def breed(chain: Chain, subspace: Subspace, forecast: Forecast, patience: int) -> Weighted:
    """The last population. A patience of 1 makes a plain climb from the chain's model."""
    is_search = patience > 1
    population = Population.empty(min(_MEMBERS, patience), chain.budget.room, subspace.count)
    sizes = round(0.7 * subspace.start_size) * is_search, subspace.large_size
    run_hybrid(chain, forecast, population, patience, *sizes, is_search and subspace.is_wide)
    has_ended = np.minimum.accumulate(population.members, axis=1) < 0
    members = np.where(has_ended, -1, chain.numbers[population.members])
    return Weighted(ModelList.from_unsorted(members), population.values).heaviest(_MEMBERS)
