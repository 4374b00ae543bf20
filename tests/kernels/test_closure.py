import pickle
from typing import NamedTuple

import numpy as np
import pytest
from numba.core.errors import TypingError

from bayesift.kernels.closure import Closure, call
from bayesift.kernels.jit import kernel


class Weigh(Closure):
    signature = "float64(float64[::1], int64)"


class Scale(NamedTuple):
    is_on: bool
    by: np.ndarray
    shift: float
    calls: np.ndarray


class Twice(NamedTuple):
    is_on: bool
    inner: Weigh


def scaled(scale, values, place):
    scale.calls[0] += 1
    if place < 0:
        raise ValueError("negative")
    return scale.by[1, place] * values[place] + scale.shift * scale.is_on


def doubled(twice, values, place):
    return 2 * call(twice.inner, values, place)


@kernel
def second(weigh, values):
    return call(weigh, values, 1)


@pytest.fixture
def weigh():
    return Weigh.bind(scaled, Scale(True, np.arange(6.0).reshape(2, 3), 0.5, np.zeros(1, int)))


def test_one_caller_serves_every_function(weigh):
    values = np.array([0.0, 10.0])
    assert second(weigh, values) == 40.5
    assert second(Weigh.bind(doubled, Twice(False, weigh)), values) == 81
    assert len(second.signatures) == 1
    assert weigh.state.calls[0] == 2


def test_a_pickled_closure_is_bound_to_its_own_state(weigh):
    copy = pickle.loads(pickle.dumps(Weigh.bind(doubled, Twice(False, weigh))))
    assert second(copy, np.array([0.0, 10.0])) == 81
    assert (weigh.state.calls[0], copy.state.inner.state.calls[0]) == (0, 1)


def test_errors_reach_python(weigh):
    with pytest.raises(ValueError, match="negative"):
        kernel(lambda weigh, values: call(weigh, values, -1))(weigh, np.zeros(2))


def test_arguments_of_another_type_are_refused(weigh):
    with pytest.raises(TypingError):
        second(weigh, np.zeros(2, int))
