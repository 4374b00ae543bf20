"""What the driver asks of a kind of Markov chain."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayesift.archive import Arrays
from bayesift.arrays import Floats, Ints
from bayesift.evidence.base import Evidence
from bayesift.methods.sampling.estimates import Estimates
from bayesift.methods.sampling.history import History
from bayesift.model_space import ModelSpace
from bayesift.problem import Problem
from bayesift.running import Job, Runner
from bayesift.tally import Weighted

MANY_TERMS = 2**15  # From here on, arrays by term are most of a run's memory.
_MISLEADING = 0.5  # a change in an inclusion probability


class Leg(NamedTuple):
    """One chain's next stretch. Its result is the chain's new state and the stretch's history."""

    state: Arrays
    lengths: Ints  # of the batches
    draws: int  # about how many models to draw
    floor: float  # No model under this height need be listed among the best.


class Pace(NamedTuple):
    """How a chain's steps count. All of it follows from the problem, so that a seed repeats."""

    unit: int  # Every batch is a multiple of this many steps.
    least: int  # the steps from which a chain's errors can be judged
    seconds: float  # a rough cost of a step
    blur: float = 1.0  # A model with probability under blur / steps may well go unnoticed.


@dataclass(frozen=True, eq=False)
class Lesson:
    """What the last stage of a run has to teach the next."""

    stage: int  # 0 for the pilot
    states: list[Arrays]
    modes: Weighted  # all that are known
    history: History
    estimates: Estimates
    most_controls: int  # that the next history can calibrate


class Sampler(Job[Leg, tuple[Arrays, History]]):
    """A transition that leaves the posterior unchanged. Its tuning is fixed while it counts.

    A subclass that learns sets `learns` and overrides `retune`. The tuning is empty in the pilot.
    """

    learns = False

    def __init__(self, evidence: Evidence, space: ModelSpace, tuning: Arrays) -> None:
        self.evidence, self.space, self.tuning = evidence, space, tuning

    @property
    @abstractmethod
    def pace(self) -> Pace:
        """The same for every tuning."""

    @property
    def watched(self) -> Ints:
        """The terms whose estimates the control variates may correct."""
        return self.tuning.get("watched", np.empty(0, np.int64))

    def resolution(self, steps: int) -> Floats | float:
        """The mass that so many steps may have missed, for all terms or by term."""
        return self.pace.blur / steps

    def was_misled(self, inclusion: Floats) -> bool:
        """Whether the tuning was learnt from a stage that had quite other estimates."""
        return bool(np.abs(self.tuning.get("inclusion", inclusion) - inclusion).max() > _MISLEADING)

    @abstractmethod
    def start(self, chains: int, rng: np.random.Generator) -> list[Arrays]:
        """Scattered states, each with its own stream of random numbers."""

    def retune(self, lesson: Lesson, problem: Problem, runner: Runner) -> tuple[Arrays, Weighted]:
        """A better tuning, and the modes that the chains must not miss."""
        raise NotImplementedError

    def tuned(self, tuning: Arrays) -> Self:
        """This sampler with another tuning."""
        return type(self)(self.evidence, self.space, tuning)
