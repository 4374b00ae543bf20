"""A weighted average of SciPy distributions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # It loads scipy.stats on first use, which spares other programs the wait.
from numpy.typing import ArrayLike
from scipy.special import expit, logsumexp

from bayesift.arrays import Floats
from bayesift.errors import InputError, check_number

_MOST_OUTCOMES = 100_000


class Component:
    """One frozen SciPy distribution, in either of SciPy's two spellings."""

    def __init__(self, name: object, source: Any) -> None:
        if hasattr(source, "pk") or isinstance(source, scipy.stats.rv_histogram):
            source = source()  # A table of values has no parameters to give.
        is_classic = hasattr(source, "dist")
        if not (is_classic or hasattr(source, "icdf")):
            raise InputError(
                f"The predictive of {name!r} must be a SciPy distribution of one variable with "
                f"its parameters given, such as scipy.stats.norm(2, 1), not {source!r}."
            )
        self.source = source
        self.quantile = source.ppf if is_classic else source.icdf
        self._survival = source.sf if is_classic else source.ccdf
        self.variance = source.var if is_classic else source.variance
        if not np.isfinite(median := self.quantile(0.5)).all():
            raise InputError(f"The predictive of {name!r} has parameters that are not valid.")
        self.shape = np.shape(median)
        self._masses = getattr(source.dist, "pk", None) if is_classic else None  # of a table
        self.is_discrete = (
            isinstance(source.dist, scipy.stats.rv_discrete)
            if is_classic
            else bool(np.all(source.pdf(median) == np.inf) and np.all(source.pmf(median) > 0))
        )
        self._is_count = (self.is_discrete and self._masses is None) & (median % 1 == 0)
        self.log_density = source.logpmf if self.is_discrete else source.logpdf

    def cdf(self, x: ArrayLike) -> Any:
        """The probability of at most x."""
        return self.source.cdf(self._stepped(x))

    def survival(self, x: ArrayLike) -> Any:
        """The probability of more than x."""
        return self._survival(self._stepped(x))

    def _stepped(self, x: ArrayLike) -> ArrayLike:
        """Some of SciPy's counts interpolate between their outcomes."""
        return np.where(self._is_count, np.floor(x), x)

    def quadrature(self, dimensions: int) -> tuple[Floats, Floats]:
        """Outcomes along a new first axis, and their weights in an expectation."""
        shape = (-1,) + (1,) * dimensions
        if self._masses is not None:
            masses = self._masses[self._masses > 0].reshape(shape)
            return self.quantile(np.cumsum(masses, axis=0) - masses / 2), masses
        if self.is_discrete:
            low, high = self.quantile(1e-14), self.quantile(1 - 1e-14)
            if (count := np.max(high - low) + 1) <= _MOST_OUTCOMES:
                outcomes = low + np.arange(count).reshape(shape)
                return outcomes, self.source.pmf(outcomes)
        levels = expit(np.linspace(-30, 30, 601)).reshape(shape)  # the trapezoid rule in logits
        weights = levels * (1 - levels)
        outcomes = self.quantile(levels)
        if not self.is_discrete:  # The density may be infinite where the support ends.
            low, high = np.asarray(self.source.support(), float)
            outcomes = np.clip(outcomes, np.nextafter(low, high) + 1e-300, np.nextafter(high, low))
        return outcomes, weights / weights.sum()


@dataclass(frozen=True, eq=False, repr=False)
class Predictive:
    """The averaged predictive distribution, with the methods of a frozen SciPy distribution.

    If the models' distributions have arrays as parameters, it describes as many observations.
    """

    _components: Sequence[Component]
    _weights: Floats

    @property
    def _shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(component.shape for component in self._components))

    def _average(self, values: Sequence[Any]) -> Any:
        return sum(weight * value for weight, value in zip(self._weights, values, strict=True))

    def mean(self) -> Any:
        """The mean."""
        return self._average([component.source.mean() for component in self._components])

    def var(self) -> Any:
        """The variance."""
        mean = self.mean()
        return self._average(
            [c.variance() + (c.source.mean() - mean) ** 2 for c in self._components]
        )

    def std(self) -> Any:
        """The standard deviation."""
        return np.sqrt(self.var())

    def logpdf(self, x: ArrayLike) -> Any:
        """The log density; for counts, the log probability."""
        logs = [
            np.log(w) + c.log_density(x)
            for w, c in zip(self._weights, self._components, strict=True)
        ]
        return logsumexp(np.broadcast_arrays(*logs), axis=0)

    def pdf(self, x: ArrayLike) -> Any:
        """The density; for counts, the probability."""
        return np.exp(self.logpdf(x))

    pmf, logpmf = pdf, logpdf

    def cdf(self, x: ArrayLike) -> Any:
        """The probability of at most x."""
        return self._average([component.cdf(x) for component in self._components])

    def sf(self, x: ArrayLike) -> Any:
        """The probability of more than x."""
        return self._average([component.survival(x) for component in self._components])

    def ppf(self, q: ArrayLike) -> Any:
        """The quantile, by bisection between the models' own."""
        ends = np.broadcast_arrays(*(component.quantile(q) for component in self._components))
        low, q = np.min(ends, axis=0), np.asarray(q)
        high = np.where((self.cdf(low) >= q) & (q < 1), low, np.max(ends, axis=0))
        for _ in range(100):
            middle = low / 2 + high / 2
            is_below = self.cdf(middle) < q
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        is_count = self._components[0].is_discrete & np.isclose(high, np.round(high), 1e-13, 1e-13)
        return np.where(is_count, np.round(high), high)[()]

    def median(self) -> Any:
        """The median."""
        return self.ppf(0.5)

    def interval(self, confidence: float = 0.95) -> tuple[Any, Any]:
        """Equal-tailed limits."""
        check_number("confidence", confidence, below=1)
        return self.ppf((1 - confidence) / 2), self.ppf((1 + confidence) / 2)

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Any = None) -> Any:
        """Random draws."""
        rng, size = np.random.default_rng(random_state), self._shape if size is None else size
        chosen, levels = rng.choice(len(self._weights), size, p=self._weights), rng.random(size)
        return sum(
            np.where(chosen == i, c.quantile(levels), 0) for i, c in enumerate(self._components)
        )

    def expected_loss(self, model: Component, loss: str) -> float:
        """What predicting with one distribution costs: its risk, or its mean log loss."""
        if loss == "squared":
            return float(np.sum((model.source.mean() - self.mean()) ** 2))
        parts = []
        for component in self._components:
            outcomes, weights = component.quadrature(len(self._shape))
            logs = np.where(weights > 0, model.log_density(outcomes), 0.0)
            parts.append(-np.mean(np.sum(weights * logs, axis=0)))
        return float(self._average(parts))

    def __repr__(self) -> str:
        return f"<Predictive: the average of {len(self._weights)} distributions>"
