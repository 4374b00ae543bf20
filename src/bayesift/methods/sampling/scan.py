"""The sampler for any scorer, however costly: it scores one model a step."""

import math

import numpy as np

from bayesift.archive import Arrays
from bayesift.arrays import Floats
from bayesift.kernels.chain.state import Chain
from bayesift.kernels.sampling.scans import run_scan
from bayesift.kernels.sampling.visits import Visits
from bayesift.methods.sampling.adaptive import Adaptive
from bayesift.methods.sampling.estimates import Estimates
from bayesift.methods.sampling.jumps import Jump
from bayesift.methods.sampling.sampler import Pace

_MOST_SPARE_TURNS = 1000
_FEWEST_SCANS = 16
_LIKELY, _MOST_LIKELY = 0.1, 64  # the terms that are offered swaps
_ALIKE, _PARTNERS = 0.6, 3  # the correlation from which they are, and with how many others


class GibbsScan(Adaptive):
    """Each scan gives every term a turn, and its spare turns to the terms with large errors."""

    @property
    def _spare_turns(self) -> int:
        return min(2 * self.terms, _MOST_SPARE_TURNS)

    @property
    def pace(self) -> Pace:
        unit, seconds = self.terms + self._spare_turns, self.seconds_per_score
        scans = max(math.ceil(min(0.1 / seconds, 20_000) / unit), _FEWEST_SCANS)
        return Pace(unit, unit * scans, seconds)

    @property
    def first_jump_share(self) -> float:
        return 0.05

    @property
    def waits(self) -> Floats:
        return self.pace.unit / self.tuning["turns"]

    def _turns(self, need: Floats) -> Floats:
        """One turn each, and the spare ones in proportion to need."""
        ends = np.round(np.cumsum(need) / need.sum() * self._spare_turns)
        return 1 + np.diff(ends, prepend=0)

    def fill(self, chain: Chain, visits: Visits, state: Arrays) -> Arrays:
        turns = self.tuning["turns"] if self.tuning else self._turns(np.ones(self.terms))
        schedule = np.repeat(np.arange(len(turns)), turns.astype(np.int64))
        run_scan(chain, visits, self.jumps, schedule, len(schedule) / turns)
        visits.drift[:] = visits.inclusion - visits.presence
        return {}

    def learn(self, estimates: Estimates, steps: int) -> Arrays:
        """A term's flips also drive the errors of others, so doubt earns turns as error does."""
        inclusion, error = estimates.inclusion, estimates.error**2
        doubt = inclusion * (1 - inclusion) + 1e-12
        return {"turns": self._turns(error / error.sum() + doubt / doubt.sum())}

    def further_jumps(self, inclusion: Floats) -> dict[Jump, float]:
        """Swaps of likely terms for their near copies, which single flips exchange only slowly."""
        design = self.evidence.design
        factor, firsts = design.reduction.factor, design.starts[:-1]
        likely = np.argsort(-inclusion, kind="stable")[:_MOST_LIKELY]
        swaps = {}
        for term in likely[inclusion[likely] > _LIKELY].tolist():
            alike = np.abs(factor[:, firsts[term]] @ factor)[firsts]
            alike[term] = 0
            for other in np.argsort(-alike, kind="stable")[:_PARTNERS].tolist():
                if alike[other] > _ALIKE:
                    swaps[frozenset([frozenset([term]), frozenset([other])])] = alike[other] ** 4
        return swaps
