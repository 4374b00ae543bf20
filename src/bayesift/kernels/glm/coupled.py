"""The compiled form of a likelihood whose g-prior takes its whole information, coupling and all."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats
from bayesift.kernels.closure import call
from bayesift.kernels.glm.objective import (
    Compiled,
    Coupling,
    Evaluation,
    Normaliser,
    Objective,
    Observed,
)
from bayesift.kernels.glm.state import Data, new_evaluation
from bayesift.kernels.jit import kernel


@kernel
def _evaluate(objective: Objective, rows: int) -> None:
    call(objective, 0, rows, True)


@kernel
def couple_each(coupling: Coupling, directions: Floats, out: Floats) -> None:
    """Apply a coupling to each of several directions."""
    for each in range(len(directions)):
        call(coupling, directions[each], out[each])


class _Scaled(NamedTuple):
    coupling: Coupling
    scale: float
    direction: Floats  # working memory


def _couple_scaled(state: _Scaled, direction: Floats, out: Floats) -> None:
    scaled = state.direction
    for i in range(len(scaled)):
        scaled[i] = state.scale * direction[i]
    call(state.coupling, scaled, out)


class Coupled(Compiled):
    """An objective and a coupling that share a state, which holds the `Evaluation` as `at`."""

    state: Callable[[Evaluation], Any]

    @classmethod
    def of(
        cls,
        objective: Callable[..., Any],
        coupling: Callable[..., Any],
        state: Callable[[Evaluation], Any],
    ) -> Self:
        """`state` makes a new one."""
        compiled = cls(objective, None, coupling)
        compiled.state = state
        return compiled

    def bind(self, at: Evaluation) -> tuple[Objective, Normaliser, Coupling]:
        assert self.coupling is not None
        state = self.state(at)
        return (
            Objective.bind(self.objective, state),
            Normaliser(0, 0),
            Coupling.bind(self.coupling, state),
        )

    def evaluate(self, observed: Observed, predictor: Floats) -> Coupling:
        """The coupling at some predictors. Its state has ℓ and its derivatives there."""
        at = new_evaluation(observed, np.zeros(0), np.zeros(0))
        at.predictor[:] = predictor
        objective, _, coupling = self.bind(at)
        _evaluate(objective, len(predictor))
        return coupling

    def bind_metric(self, data: Data) -> Coupling:
        coupling = self.evaluate(data.observed, data.offset + data.start @ data.base)
        weight = coupling.state.at.weight
        return Coupling.bind(_couple_scaled, _Scaled(coupling, 1 / weight.sum(), 0 * weight))
