"""What the samplers that learn from a pilot have in common: jumps, and control variates."""

from abc import abstractmethod

import numpy as np

from bayesift.archive import Arrays
from bayesift.arrays import Floats
from bayesift.kernels.sampling.jumps import Jumps
from bayesift.methods.sampling.base import Lesson
from bayesift.methods.sampling.controls import choose_controls
from bayesift.methods.sampling.estimates import Estimates
from bayesift.methods.sampling.modes import (
    Climbs,
    Jump,
    find_modes,
    jump_table,
    lineages,
    link,
    mass_elsewhere,
)
from bayesift.methods.sampling.packing import prefixed, within
from bayesift.methods.sampling.walking import Walking
from bayesift.model_space.graph import is_linked
from bayesift.problem import Problem
from bayesift.running import Runner
from bayesift.tally import Weighted

_MOST_JUMP_SHARE = 0.5
_MOST_DOUBLINGS = 4
_NEARLY_CERTAIN = 0.96
_LEAST_NEED = 0.05


class Adaptive(Walking):
    """Each stage that ends with chains apart doubles the climbs and the share of jumps."""

    learns = True

    @property
    @abstractmethod
    def first_jump_share(self) -> float:
        """The share of steps that are jumps, until the chains prove to need more."""

    @property
    @abstractmethod
    def waits(self) -> Floats:
        """By term, once tuned: the usual number of steps between its chances to leave."""

    @abstractmethod
    def learn(self, lesson: Lesson) -> Arrays:
        """The subclass's own part of the tuning."""

    def further_jumps(self, inclusion: Floats) -> dict[Jump, float]:
        """Jumps to try besides those between modes, each with a merit of at most 1."""
        return {}

    @property
    def jumps(self) -> Jumps:
        """The tuning's jumps, as the compiled chain takes them."""
        table = within("jumps", self.tuning) or jump_table({}, np.ones(1))
        share = self.first_jump_share * 2 ** int(self.tuning.get("doublings", 0))
        arrays = {name: array.copy() for name, array in table.items()}
        return Jumps(**arrays, share=min(share, _MOST_JUMP_SHARE), reach=self.terrain.reach)

    def resolution(self, steps: int) -> Floats | float:
        """Conditional probabilities see one flip ahead: not other modes, nor past a term's links.

        What lies there may be missed, up to the mass that one visit stands for.
        """
        least = super().resolution(steps)
        if "hidden" not in self.tuning:
            return least
        return np.maximum(np.minimum(self.tuning["hidden"], self.waits / steps), least)

    def warm_up(self) -> None:
        super().warm_up()
        Climbs(self.terrain, np.zeros(0, np.int64)).warm_up()

    def retune(self, lesson: Lesson, problem: Problem, runner: Runner) -> tuple[Arrays, Weighted]:
        estimates, doublings = lesson.estimates, min(lesson.stage, _MOST_DOUBLINGS)
        modes, occupied = find_modes(problem, runner, lesson, doublings, self.seconds_per_score)
        jumps = lineages(self.terrain.rules, estimates.inclusion)
        jumps |= self.further_jumps(estimates.inclusion) | link(modes, occupied, self.terrain.terms)
        watched, controls = choose_controls(
            problem.design, estimates.inclusion, lesson.most_controls
        )
        tuning = {"watched": watched, "controls": controls, "doublings": np.array(doublings)}
        tuning |= prefixed("jumps", jump_table(jumps, _need_of_jumps(estimates)))
        tuning["inclusion"] = np.maximum(estimates.inclusion, 1e-12)
        doubt = estimates.inclusion * (1 - estimates.inclusion) * is_linked(self.terrain.rules)
        tuning["hidden"] = np.maximum(mass_elsewhere(modes, self.terrain.terms), doubt)
        return tuning | self.learn(lesson), modes


def _need_of_jumps(estimates: Estimates) -> Floats:
    """By term: high if it mixed slowly, or if it hardly left, which hides how slowly it would."""
    slowness = estimates.ess.min() / estimates.ess
    return np.where(estimates.inclusion > _NEARLY_CERTAIN, 1.0, slowness / 2 + _LEAST_NEED)
