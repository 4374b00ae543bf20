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
def _evaluate(
    objective: Objective, own: Floats, value: Floats, predictors: Floats, out: Floats
) -> None:
    """ℓ at each of some predictors. `own` and `value` are the objective's."""
    for each in range(len(predictors)):
        for i in range(len(own)):
            own[i] = predictors[each, i]
        call(objective, 0, len(own), True)
        for term in value:
            out[each] += term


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

    def evaluate(self, observed: Observed, predictors: Floats) -> tuple[Floats, Coupling]:
        """ℓ at each of some predictors, and the coupling at the last, whose state has its terms."""
        at, values = new_evaluation(observed, np.zeros(0), np.zeros(0)), np.zeros(len(predictors))
        objective, _, coupling = self.bind(at)
        _evaluate(objective, at.predictor, at.value, np.ascontiguousarray(predictors), values)
        return values, coupling

    def bind_metric(self, data: Data) -> Coupling:
        coupling = self.evaluate(data.observed, data.offset + data.start[None] @ data.base)[1]
        weight = coupling.state.at.weight
        return Coupling.bind(_couple_scaled, _Scaled(coupling, 1 / weight.sum(), 0 * weight))
