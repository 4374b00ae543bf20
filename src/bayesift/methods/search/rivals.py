"""The four classical searches. Their defaults did best on the problems that tuned the hybrid."""

from dataclasses import dataclass, field

import numpy as np

from bayesift.errors import check_number
from bayesift.kernels.search.genetic import Breeding, new_population, run_genetic
from bayesift.kernels.search.metropolis import Schedule, run_chain
from bayesift.kernels.search.tabu import Memory, run_tabu
from bayesift.methods.base import check_size
from bayesift.methods.search.base import Course, SearchMethod

_MOST = 100_000  # of any count: a restart scores too few models to use more


def _follow(course: Course, hot: float, cold: float, sweeps: int, swaps: float) -> None:
    steps, reach = int(sweeps) * course.terms, course.longest_gap + 1
    schedule = Schedule(float(hot), float(cold), steps, swaps, reach, course.start_size)
    run_chain(course.walk, course.ledger, course.scorer, schedule)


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

    def restart(self, course: Course) -> None:
        _follow(course, self.hot, self.cold, self.sweeps, swaps=0.1)


@dataclass(frozen=True)
class MC3Search(SearchMethod):
    """The half of `MC3` that searches: a Metropolis chain that remembers its best models."""

    evaluations: int | None = field(default=None, kw_only=True)

    def restart(self, course: Course) -> None:
        _follow(course, hot=1.0, cold=1.0, sweeps=1000, swaps=0.05)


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

    def restart(self, course: Course) -> None:
        breeding = Breeding(
            new_population(int(self.population), course.ledger.room),
            marks=np.zeros(course.terms, np.bool_),
            mutations=float(self.mutations),
            drops=0.3,
            start_size=course.start_size,
            patience=30 * course.terms,
        )
        run_genetic(course.walk, course.ledger, course.scorer, breeding)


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

    def restart(self, course: Course) -> None:
        memory = Memory(
            free_from=np.zeros(course.terms, np.int64),
            order=np.arange(course.terms),
            chosen=np.zeros_like(course.walk.journal),
            tenure=int(self.tenure),
            flips=course.terms,
            swaps=course.terms // 9 + 1,
            start_size=course.start_size,
            patience=22,
        )
        run_tabu(course.walk, course.ledger, course.scorer, memory)
