"""The seam between a family's compiled log-likelihood ℓ and all the code that uses it.

ℓ depends on the coefficients through each row's *predictor* d: the linear predictor less an anchor
that the family chooses. It may also have *extra* parameters that every model shares, such as a log
shape. A family gives up to three plain functions of an `Evaluation`, which are called by pointer.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from bayesift.arrays import Floats
from bayesift.kernels.closure import Closure
from bayesift.kernels.jit import inlined
from bayesift.kernels.simd import Vector, load, store, total


class Observed(NamedTuple):
    """The data. Rows are padded with some whose count is 0."""

    responses: Floats  # [field, row]; `load(responses, i)` reads the first field
    counts: Floats  # what each row's log-likelihood is multiplied by
    levels: Floats  # the normaliser's distinct arguments, and below them how often each occurs
    centres: Floats  # of the extras' prior
    prior_power: float  # 1, or 0 where a criterion leaves that prior out


class Evaluation(NamedTuple):
    """The data, a point, and room for ℓ and its derivatives there. A weight is minus a second."""

    observed: Observed
    predictor: Floats  # by row
    extras: Floats
    value: Floats  # by row, as are the next two
    slope: Floats
    weight: Floats
    extra_slope: Floats  # [extra, row]
    cross_weight: Floats  # [extra, row]: in the extra and the predictor
    extra_gradient: Floats  # of the normaliser; 0 beforehand
    extra_weight: Floats  # [extra, extra], summed over all: the lower triangle; 0 beforehand
    level_value: Floats  # the normaliser's term for each level


class Objective(Closure):
    """(start, stop, valued): `put` those rows' terms. Their values matter only if `valued`."""

    signature = "void(int64, int64, boolean)"


class Normaliser(Closure):
    """The terms of the log density that only the extras enter, their prior among them."""

    signature = "float64()"


class Coupling(Closure):
    """(direction, out): where ℓ is no sum over rows, add (-∂²ℓ/∂d² - diag(weight))·direction."""

    signature = "void(float64[::1], float64[::1])"


class Products(Closure):
    """(columns, count, out): add the coupling's part of X'HX to the lower triangle, all at once."""

    signature = "void(float64[:, ::1], int64, float64[:, ::1])"


class Compiled(NamedTuple):
    """A family's functions."""

    objective: Callable[..., Any]
    normaliser: Callable[..., Any] | None = None
    coupling: Callable[..., Any] | None = None

    def bind(self, at: Evaluation) -> tuple[Objective, Normaliser, Coupling]:
        """One that is absent has the address 0."""
        return (
            Objective.bind(self.objective, at),
            Normaliser.bind(self.normaliser, at) if self.normaliser else Normaliser(0, 0),
            Coupling.bind(self.coupling, at) if self.coupling else Coupling(0, 0),
        )

    def bind_products(self, coupling: Coupling, room: int) -> Products:
        """For so many columns. Without it, each column takes a call of the coupling."""
        return Products(0, 0)

    def bind_metric(self, data: Any) -> Coupling:
        """What a fit's metric has beside its diagonal."""
        return Coupling(0, 0)


@inlined
def put(at: Evaluation, i: int, value: Vector, slope: Vector, weight: Vector) -> None:
    """Store ℓ, ∂ℓ/∂d and -∂²ℓ/∂d² of one observation, for the LANES rows from i."""
    count = load(at.observed.counts, i)
    store(at.value, i, count * value)
    store(at.slope, i, count * slope)
    store(at.weight, i, count * weight)


@inlined
def put_level(at: Evaluation, i: int, value: float, slope: float, weight: float) -> float:
    """The normaliser's terms for level i, in the first extra. Returns its part of the value."""
    count, at.level_value[i] = at.observed.levels[1, i], value
    at.extra_gradient[0] += count * slope
    at.extra_weight[0, 0] += count * weight
    return float(count * value)


@inlined
def put_extra(at: Evaluation, i: int, e: int, slope: Vector, cross: Vector, weight: Vector) -> None:
    """The same for ∂ℓ/∂t, -∂²ℓ/∂t∂d and -∂²ℓ/∂t², with t the extra e."""
    count, place = load(at.observed.counts, i), e * len(at.value) + i
    store(at.extra_slope, place, count * slope)
    store(at.cross_weight, place, count * cross)
    at.extra_weight[e, e] += total(count * weight)
