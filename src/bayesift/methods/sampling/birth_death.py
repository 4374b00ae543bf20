"""The sampler for Gaussian models whose neighbours can all be scored at once."""

from functools import cached_property

import numpy as np

from bayesift.archive import Arrays
from bayesift.arrays import Floats, Ints
from bayesift.kernels.chain.state import Chain
from bayesift.kernels.sampling.birth_death import Rates, run_birth_death
from bayesift.kernels.sampling.neighbours import Neighbours
from bayesift.kernels.sampling.sweep import Products, Sweep
from bayesift.kernels.sampling.visits import Visits
from bayesift.methods.sampling.adaptive import Adaptive
from bayesift.methods.sampling.estimates import Estimates
from bayesift.methods.sampling.sampler import Pace
from bayesift.model_space.graph import is_linked

_ALL_PRODUCTS = 1024  # Up to so many columns all cross-products are kept, and past that as many,
_FEWEST_PRODUCT_ROWS = 16  # with these rows more.
_SLOWEST, _FASTEST = 0.1, 4.0


class BirthDeath(Adaptive):
    """It learns a speed for each term, and which columns' cross-products to keep."""

    cache_size = 2**12

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_products"}

    @property
    def pace(self) -> Pace:
        rows, columns = len(self.evidence.design.reduction.factor), len(self.subspace.columns) + 1
        seconds = 2e-7 + 1e-8 * columns + 5e-8 * len(self._special)
        if columns > _ALL_PRODUCTS:  # Some births must compute a row of cross-products.
            seconds += 5e-11 * rows * columns
        return Pace(1, int(np.clip(0.1 / seconds, 1000, 20_000)), seconds)

    @property
    def first_jump_share(self) -> float:
        return min(0.02 * self.pace.seconds / self.seconds_per_score + 0.06, 0.2)

    @property
    def waits(self) -> Floats:
        return self._flux / self.tuning["speeds"]

    @property
    def _flux(self) -> float:
        """The usual sum of all rates, since births match deaths on average."""
        tuning = self.tuning
        return float(2 * np.sum(tuning["speeds"] * tuning["inclusion"])) if tuning else 10.0

    @cached_property
    def _special(self) -> Ints:
        rules = self.subspace.rules
        return np.flatnonzero((rules.width > 1) | is_linked(rules))

    @cached_property
    def _products(self) -> Products:
        factor, widths = self.evidence.design.reduction.factor, self.subspace.rules.width
        starts = np.append(0, np.cumsum(widths))
        is_all = starts[-1] == factor.shape[1] - 1
        factor = np.asarray(factor) if is_all else factor[:, np.append(self.subspace.columns, -1)]
        if factor.shape[1] <= _ALL_PRODUCTS:
            return Products.of(factor, starts, np.arange(starts[-1]))
        if self.tuning:
            promise = np.repeat(self.tuning["inclusion"], widths)
        else:
            promise = np.abs(factor[:, -1] @ factor[:, :-1])
        count = _ALL_PRODUCTS**2 // factor.shape[1] + _FEWEST_PRODUCT_ROWS
        return Products.of(factor, starts, np.argsort(-promise, kind="stable")[:count])

    def _by_column(self, by_term: Floats | float) -> Floats:
        spread = np.zeros(self._products.rows.shape[1])
        spread[self._products.starts[:-1]] = by_term
        return spread

    def fill(self, chain: Chain, visits: Visits, state: Arrays) -> Arrays:
        rules, jumps, speeds = chain.rules, self.jumps, self.tuning.get("speeds", 1.0)
        gains, priors, rates, conditional = np.zeros((4, self._products.rows.shape[1]))
        tolerance = self.evidence.design.reduction.tolerance
        near = Neighbours(
            chain.scorer.state.table,
            chain.scorer.state.degrees,
            self._by_column(rules.prior.if_in - rules.prior.if_out),
            self._by_column(1.0 * (rules.width == 1)),
            self._special,
            float(4 * tolerance[np.append(self.subspace.columns, -1)].max() ** 2),
            gains,
            priors,
        )
        jumping = jumps.share / (1 - jumps.share) * max(self._flux, 1.0)
        moves = Rates(self._by_column(speeds), jumping, rates, conditional)
        sweep = Sweep.empty(self._products, chain.budget.room)
        sums = np.zeros((2, len(visits.lengths), len(rates)))
        by_column = visits._replace(inclusion=sums[0], drift=sums[1])
        run_birth_death(chain, by_column, jumps, sweep, near, moves)
        visits.inclusion[:], visits.drift[:] = sums[:, :, self._products.starts[:-1]]
        return {}

    def learn(self, estimates: Estimates, steps: int) -> Arrays:
        """Make each term flip about as often as its estimate is uncertain."""
        inclusion = np.maximum(estimates.inclusion, 1e-12)
        wanted = np.sqrt(np.maximum(estimates.error**2 - (1 / steps) ** 2, 0)) + 1e-300
        speeds = wanted / wanted.sum() * inclusion.sum() / inclusion
        return {"speeds": np.clip(speeds, _SLOWEST, _FASTEST)}
