"""Errors with first-order autocorrelation ρ = tanh(z), under a flat prior on ρ."""

import math

import numpy as np
from scipy import sparse

from bayesift.arrays import Floats
from bayesift.design import Design
from bayesift.design.limits import check_limit
from bayesift.design.phrases import which_rows
from bayesift.errors import InputError
from bayesift.evidence.covariance.axes import Axis, binned

_REACH = 14.0  # of z: ρ is within 1e-12 of 1
_MOST_STEPS = 10_000  # Across more, the prior on ρ would all but rule out any correlation.
_LEAST_INFORMATION = 16.0  # A short series has a skewed posterior, which needs shorter steps.


class Series:
    """Each row that follows another in its series, with the gap in steps of time."""

    def __init__(self, design: Design) -> None:
        times, codes, rows = design.times, design.series_codes, design.rows()
        assert times is not None
        form, self.count = design.structure.forms[-1], len(times)
        codes = np.zeros(len(times), np.int64) if codes is None else codes
        if (fractional := times != np.round(times)).any():
            raise InputError(
                f"The time in {form} must be whole numbers, but has a fraction in "
                f"{which_rows(rows.index, fractional)}. Number the periods 1, 2, 3 and so on."
            )
        order = np.lexsort((times, codes))
        follows = np.diff(codes[order]) == 0
        self.later, self.earlier = order[1:][follows], order[:-1][follows]
        gaps = times[self.later] - times[self.earlier]
        repeated = rows.frequencies > 1
        repeated[self.later[gaps == 0]] = repeated[self.earlier[gaps == 0]] = True
        if repeated.any():
            advice = "Give each row of a group its own time."
            if design.structure.series is None:
                advice = f"For several series, write ar1({design.structure.time} | group)."
            where = which_rows(rows.index, repeated)
            raise InputError(f"A time is repeated within a series of {form}, in {where}. {advice}")
        if not len(gaps):
            raise InputError(f"No series of {form} has two rows, so none can be autocorrelated.")
        self.step = math.gcd(*map(int, np.unique(gaps)))
        self.gaps = gaps / float(self.step)
        what = f"steps of time in a usual gap of {form}"
        check_limit(
            int(np.median(self.gaps)), _MOST_STEPS, what, "Round the times to larger units."
        )
        self.axis = self._axis()

    def _axis(self) -> Axis:
        z, (gaps, counts) = np.arange(-_REACH, _REACH, 0.05) + 0.025, binned(self.gaps)
        log_size = _log_size(z)[:, None]
        left = -np.expm1(2 * gaps * log_size)  # 1 - r², for r = ρ^gap
        slope = gaps * np.exp((gaps - 1) * log_size) / np.cosh(z)[:, None] ** 2
        rate = 2 * np.exp(gaps * log_size) * slope / left  # of the log of a row's variance
        information = (slope**2 / left + rate**2 / 2) @ counts
        information -= (rate @ counts) ** 2 / (2 * self.count)  # σ is unknown too.
        return Axis(z, information + _LEAST_INFORMATION, 0.0)

    def whitener(self, z: float) -> sparse.csr_array:
        """Prais and Winsten's map to independent errors, with the variance of one step's."""
        logs = self.gaps * _log_size(np.array(z))
        scale = np.full(self.count, 1 / np.cosh(z))
        scale[self.later] /= np.sqrt(-np.expm1(2 * logs))
        lagged = -scale[self.later] * np.sign(z) ** self.gaps * np.exp(logs)
        lags = sparse.csr_array((lagged, (self.later, self.earlier)), (self.count, self.count))
        return sparse.csr_array(lags + sparse.diags_array(scale))


def _log_size(z: Floats) -> Floats:
    """log |tanh z|, with all its digits near 1."""
    return np.asarray(np.log1p(-2 / (np.exp(2 * np.maximum(np.abs(z), 1e-15)) + 1)))
