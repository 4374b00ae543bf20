"""The exact conditional likelihood of sets with any numbers of cases, in time linear in the rows.

Give a set any intercept, under which its rows are cases with probabilities p. Then ℓ is their
binomial log-likelihood less log P, where P is the probability of the set's number of cases, m. By
Fourier's inversion, P = Σ F/N over the N-th roots of unity ω, with F = ω⁻ᵐ·Π(1 - p + pω).

That is exact for any N above the set's size. With an intercept at which about m cases are expected,
it is exact to rounding for N = 9 sd + 13, and only the few roots near 1 count.

With W = F/ΣF and q = pω/(1 - p + pω), a row is a case with the conditional probability π = Σ W·q,
and minus the Hessian is Σ W·[diag(q(1 - q)) + (q - π)(q - π)'].
"""

import math
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.kernels.glm.coupled import Coupled
from bayesift.kernels.glm.objective import Evaluation
from bayesift.kernels.glm.risk_sets import Places
from bayesift.kernels.jit import inlined

MOST_ROOTS = 28
_NEGLIGIBLE = 37.0  # minus the logarithm of rounding error


class Sets(NamedTuple):
    """The matched sets. Threads share it."""

    starts: Places  # of each set's rows, and the end
    cases: Floats
    sizes: Floats
    rooms: Places  # where each set's entries start in `roots`, and the end


class SetSums(NamedTuple):
    """The state of the objective and the coupling."""

    at: Evaluation
    sets: Sets
    used: Places  # by set: how many roots
    roots: NDArray[np.complex128]  # for each: W, then count·(q - π) by row
    rest: Floats  # by row: the diagonal's part that is not in the weight
    chance: Floats  # p
    against: Floats  # 1 - p

    @classmethod
    def of(cls, sets: Sets, at: Evaluation) -> Self:
        """New memory, for one thread."""
        used, roots = np.zeros(len(sets.cases), np.uint32), np.zeros(sets.rooms[-1], np.complex128)
        return cls(at, sets, used, roots, *np.zeros((3, len(at.value))))


@inlined
def _intercept(
    sums: SetSums, first: int, end: int, cases: float, size: float
) -> tuple[float, float]:
    """One that expects about so many cases, and the variance of their number. It leaves p."""
    d, counts = sums.at.predictor, sums.at.observed.counts
    intercept, low, high, stride = math.log(cases / (size - cases)), -math.inf, math.inf, 2.0
    for _ in range(200):  # Newton's method inside a bracket
        gap, variance = cases, 0.0
        for i in range(first, end):
            odds = math.exp(-abs(d[i] + intercept))
            body = 1.0 / (1.0 + odds)
            p, against = (body, odds * body) if d[i] + intercept > 0 else (odds * body, body)
            sums.chance[i], sums.against[i] = p, against
            gap, variance = gap - counts[i] * p, variance + counts[i] * p * against
        if not abs(gap) > 0.5:
            break
        low, high = (intercept, high) if gap > 0 else (low, intercept)
        intercept, stride = intercept + max(min(gap / variance, stride), -stride), 2 * stride
        if not low < intercept < high:
            intercept = 0.5 * (low + high)
    return intercept, variance


@inlined
def _unit(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))


@inlined
def _transform(sums: SetSums, number: int, variance: float) -> float:
    """Store F and q for one root of each conjugate pair, and return P."""
    sets, roots, counts = sums.sets, sums.roots, sums.at.observed.counts
    first, end, place = sets.starts[number], sets.starts[number + 1], sets.rooms[number]
    half = int(min(sets.sizes[number] + 1, 9 * math.sqrt(variance) + 14) / 2)
    order = 2 * half + 1  # It is odd, so that no factor is 0.
    angle = 2 * math.pi / order
    step, step_back = _unit(angle), _unit(-angle * (sets.cases[number] % order))
    root, back, whole, used = 1 + 0j, 1 + 0j, 0.0, 0
    while used <= min(half, MOST_ROOTS - 1) and variance * (1 - root.real) < _NEGLIGIBLE:
        product = back * (2.0 if used else 1.0)
        for i in range(first, end):
            factor = sums.against[i] + sums.chance[i] * root
            product *= factor if counts[i] == 1 else factor ** counts[i]
            scale = sums.chance[i] / (factor.real**2 + factor.imag**2)
            roots[place + 1 + i - first] = scale * root * factor.conjugate()
        roots[place], whole = product, whole + product.real
        root, back, used, place = root * step, back * step_back, used + 1, place + 1 + end - first
    sums.used[number] = used
    for k in range(used):
        roots[sets.rooms[number] + k * (1 + end - first)] *= 1 / whole
    return whole / order


def _objective(sums: SetSums, start: int, stop: int, valued: bool) -> None:
    """The first row of a set has log P in its value."""
    at, sets, roots = sums.at, sums.sets, sums.roots
    for number in range(len(sets.cases)):
        first, end = int(sets.starts[number]), int(sets.starts[number + 1])
        intercept, variance = _intercept(sums, first, end, sets.cases[number], sets.sizes[number])
        probability, room = _transform(sums, number, variance), int(sets.rooms[number])
        places = range(room, room + sums.used[number] * (1 + end - first), 1 + end - first)
        for i in range(first, end):
            y, count, share, diagonal = at.observed.responses[0, i], at.observed.counts[i], 0.0, 0.0
            for place in places:
                q = roots[place + 1 + i - first]
                share += (roots[place] * q).real
                diagonal += (roots[place] * q * (1 - q)).real
            for place in places:
                roots[place + 1 + i - first] = count * (roots[place + 1 + i - first] - share)
            at.slope[i], at.weight[i] = y - count * share, count * abs(share * (1 - share))
            sums.rest[i] = count * diagonal - at.weight[i]
            if valued:
                d, likelier = at.predictor[i] + intercept, max(sums.chance[i], sums.against[i])
                at.value[i] = count * math.log(likelier) - abs(d) * (count - y if d > 0 else y)
        at.value[first] -= math.log(probability) if valued else 0.0


def _coupling(sums: SetSums, direction: Floats, out: Floats) -> None:
    """Each root adds an outer product."""
    sets, roots = sums.sets, sums.roots
    for i in range(len(out)):
        out[i] += sums.rest[i] * direction[i]
    for number in range(len(sets.cases)):
        first, end, place = sets.starts[number], sets.starts[number + 1], sets.rooms[number]
        for _ in range(sums.used[number]):
            along = 0j
            for i in range(first, end):
                own = roots[place + 1 + i - first]
                along += complex(own.real * direction[i], own.imag * direction[i])
            along *= roots[place]
            for i in range(first, end):
                out[i] += (along * roots[place + 1 + i - first]).real
            place += 1 + end - first


def compiled(starts: Ints, cases: Floats, sizes: Floats) -> Coupled:
    """The likelihood of sets whose rows start there, with so many cases and observations."""
    rooms = (1 + np.diff(starts)) * np.minimum((sizes + 1) // 2 + 1, MOST_ROOTS)
    sets = Sets(
        starts.astype(np.uint32), cases, sizes, np.append(0, rooms.cumsum()).astype(np.uint32)
    )
    return Coupled.of(_objective, _coupling, partial(SetSums.of, sets))
