"""What the partial likelihoods share. Unlike a GLM's, each is bound to its rows."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesift.arrays import Floats, Ints, per_block
from bayesift.evidence.glm.likelihood import Encoded, Likelihood
from bayesift.evidence.glm.links import Identity
from bayesift.evidence.glm.merged import padded
from bayesift.kernels.glm.coupled import Coupled, couple_each
from bayesift.kernels.glm.objective import Coupling, Evaluation, Observed


class _Predictor(Identity):
    """A partial likelihood knows no mean response, so the linear predictor stands for it."""

    scale = 1.0

    def expected(self, mean: Floats, variance: Floats | None) -> Floats:
        return mean


@dataclass(frozen=True, eq=False)
class Point:
    """The likelihood at some predictors. Its vectors are in the kernels' order, and padded."""

    coupling: Coupling

    @property
    def at(self) -> Evaluation:
        """The predictors, and each row's terms."""
        return self.coupling.state.at

    @property
    def value(self) -> float:
        """ℓ."""
        return float(self.at.value.sum())

    def curve(self, directions: Floats) -> Floats:
        """Minus the Hessian in the predictors, times each of some directions."""
        out = directions * self.at.weight
        couple_each(self.coupling, np.ascontiguousarray(directions), out)
        return out

    def information(self, columns: Floats) -> Floats:
        """Minus the Hessian in the coefficients of some columns."""
        return np.asarray(self.curve(columns) @ columns.T)

    def squares(self, directions: Floats) -> Floats:
        """The diagonal of `information`."""
        blocks = np.split(
            directions, range(step := per_block(len(self.at.weight)), len(directions), step)
        )
        return np.concatenate([np.einsum("ar,ar->a", self.curve(each), each) for each in blocks])


class PartialLikelihood(Likelihood):
    """It is blind to a constant in each block, and to the rows that are in none."""

    link_function = _Predictor()

    order: (
        Ints  # the rows that are in a block, as the kernels take them; the rest follow that order
    )
    blocks: Ints
    counts: Floats  # of the observations in each row
    cases: Floats  # how many of them are events

    @property
    @abstractmethod
    def compiled(self) -> Coupled:
        """Bound to these rows."""

    @cached_property
    def observed(self) -> Observed:
        """The data, for the kernels."""
        cases, counts = padded(np.column_stack([self.cases, self.counts]))
        return Observed(cases[None], counts, np.zeros((2, 0)), np.zeros(0), 1.0)

    @property
    def compares_rows(self) -> bool:
        """Whether it depends on the predictors at all."""
        return len(self.order) > len(self.block_starts)

    @cached_property
    def block_starts(self) -> Ints:
        """Where each block's rows start."""
        return np.flatnonzero(np.diff(self.blocks, prepend=-1))

    def centre(self, columns: Floats, weights: Floats) -> None:
        """Take each block's weighted mean out of some arranged columns, in place."""
        count, starts = len(self.order), self.block_starts
        weights, sizes = weights[:count] + 1e-300, np.diff(starts, append=count)
        shares = weights / np.repeat(np.add.reduceat(weights, starts), sizes)
        for part in np.split(
            columns[:, :count], range(step := per_block(count), len(columns), step)
        ):
            part -= np.repeat(np.add.reduceat(part * shares, starts, axis=1), sizes, axis=1)

    def arranged(self, values: Floats) -> Floats:
        """From all rows by columns to what the kernels read, centred in each block."""
        columns = padded(values[self.order])
        self.centre(columns, self.counts)
        return columns

    def at(self, predictor: Floats) -> Point:
        """At an arranged linear predictor."""
        return Point(self.compiled.evaluate(self.observed, predictor[None])[1])

    def at_rows(self, predictor: Floats) -> Point:
        """At the linear predictors of all rows."""
        return self.at(self.arranged(predictor[:, None])[0])

    def divergences(self, point: Point, predictors: Floats) -> Floats:
        """Twice Kullback and Leibler's, from the point to each of some arranged predictors."""
        values = self.compiled.evaluate(self.observed, predictors)[0]
        tangent = point.value + (predictors - point.at.predictor) @ point.at.slope
        return np.asarray(2 * (tangent - values).clip(0))

    @abstractmethod
    def score_residuals(self, point: Point, columns: Floats) -> Floats:
        """Each row's part of the gradient in the coefficients of some arranged columns."""

    @property
    @abstractmethod
    def unit_rows(self) -> Ints:
        """A row, among all, for each unit of `held_out_scores`."""

    @abstractmethod
    def held_out_scores(self, predictor: Floats) -> dict[str, tuple[Floats, Floats, Floats]]:
        """How well some linear predictors do: by measure, each unit's value, weight and count."""

    def encode(self, response: Floats, size: Floats) -> Encoded:
        raise TypeError("A partial likelihood has no density for a row on its own.")

    def information(self, predictor: Floats, extras: Floats) -> Floats:
        raise TypeError("A partial likelihood has no weight for a row on its own.")
