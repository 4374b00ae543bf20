"""The four classical searches. Their defaults did best on the problems that tuned the hybrid."""

from dataclasses import dataclass, field

import numpy as np

from bayesift.errors import check_number
from bayesift.kernels.chain.state import Chain
from bayesift.kernels.search.classical import run_annealing, run_genetic, run_tabu
from bayesift.kernels.search.population import Population
from bayesift.methods.base import check_size
from bayesift.methods.search.base import SearchMethod
from bayesift.methods.subspace import Subspace

_MOST = 100_000  # of any count: a restart scores too few models to use more


@dataclass(frozen=True)
class Annealing(SearchMethod):
    """Simulated annealing: random flips and swaps, of which fewer bad ones pass as it cools.

    Parameters
    ----------
    evaluations : int, optional
        How many distinct models to score. By default, it restarts until its restarts agree.
    hot, cold : float
        A restart's first and last temperatures, in units of log posterior.
    sweeps : int
        A restart's number of proposals, for each candidate term.

    Examples
    --------
    >>> Annealing(evaluations=10_000, hot=3).hot
    3
    """

    hot: float = 0.6
    cold: float = 0.3
    sweeps: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("hot", self.hot)
        check_number("cold", self.cold, below=self.hot)
        check_size("sweeps", self.sweeps, _MOST)

    def restart(self, chain: Chain, subspace: Subspace) -> None:
        schedule = float(self.hot), float(self.cold), int(self.sweeps) * subspace.count
        run_annealing(chain, subspace.start_size, *schedule, 0.1)


@dataclass(frozen=True)
class MC3Search(SearchMethod):
    """The half of `MC3` that searches: a Metropolis chain that remembers its best models."""

    evaluations: int | None = field(default=None, kw_only=True)

    def restart(self, chain: Chain, subspace: Subspace) -> None:
        run_annealing(chain, subspace.start_size, 1.0, 1.0, 1000 * subspace.count, 0.05)


@dataclass(frozen=True)
class Genetic(SearchMethod):
    """A steady-state genetic algorithm, with tournaments and uniform crossover.

    Parameters
    ----------
    evaluations : int, optional
        How many distinct models to score. By default, it restarts until its restarts agree.
    population : int
        How many distinct models it keeps.
    mutations : float
        The mean number of random flips in a child.

    Examples
    --------
    >>> Genetic(evaluations=10_000, population=50).population
    50
    """

    population: int = 5
    mutations: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_size("population", self.population, _MOST, least=2)
        check_number("mutations", self.mutations, below=100)

    def restart(self, chain: Chain, subspace: Subspace) -> None:
        population = Population.empty(int(self.population), chain.budget.room, 0)
        marks = np.zeros(subspace.count, np.bool_)
        run_genetic(chain, subspace.start_size, population, float(self.mutations), marks)


@dataclass(frozen=True)
class Tabu(SearchMethod):
    """Tabu search over flips and swaps. It takes the first move that improves, or the least bad.

    Parameters
    ----------
    evaluations : int, optional
        How many distinct models to score. By default, it restarts until its restarts agree.
    tenure : int
        The mean number of moves for which a flipped term may not be flipped back.

    Examples
    --------
    >>> Tabu(evaluations=10_000, tenure=7).tenure
    7
    """

    tenure: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        check_size("tenure", self.tenure, _MOST)

    def restart(self, chain: Chain, subspace: Subspace) -> None:
        order, (free_from, chosen) = chain.terms.copy(), np.zeros((2, len(chain.journal)), np.int64)
        run_tabu(chain, subspace.start_size, int(self.tenure), order, free_from, chosen)
