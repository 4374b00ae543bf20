import gc
import sys
import time
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError

from bayesift.kernels import compiler
from bayesift.kernels.jit import OPTIONS, inlined, routine, separate

uncached = numba.njit(**OPTIONS)


class Pair(NamedTuple):
    first: np.ndarray
    second: np.ndarray


@pytest.mark.parametrize("kind", [routine, inlined, separate])
def test_a_routine_becomes_machine_code_only_inside_its_kernel(kind):
    double = kind(lambda x: max(2 * x, 0))
    assert uncached(lambda x: double(x) + double(1))(4) == 10
    (compiled,) = double.overloads.values()
    assert not compiled.library._finalized
    assert numba.njit(lambda x: double(x))(4) == 8


def test_arguments_are_neither_leaked_nor_freed():
    @uncached
    def longer(pair, other):
        for _ in range(3):
            if len(other) > len(pair.first):
                return other
        return pair.first

    arrays = np.zeros(1), np.zeros(2), np.zeros(3)
    longer(Pair(*arrays[:2]), arrays[2])
    gc.collect()
    before = list(map(sys.getrefcount, arrays))
    assert [len(longer(Pair(arrays[1], arrays[1]), other)) for other in arrays] == [2, 2, 3]
    assert list(map(sys.getrefcount, arrays)) == before


def test_a_routine_can_print(capsys):
    say = routine(lambda x: print("at", x))
    uncached(lambda: say(1.5))()
    assert capsys.readouterr().out == "at 1.5\n"


def test_a_failure_leaves_numba_and_python_as_they_were():
    with pytest.raises(TypingError):
        uncached(lambda x: x.missing)(1)
    assert gc.isenabled()
    assert not isinstance(numba.njit("i8()")(lambda: 1).overloads[()].library, compiler._Library)


def test_a_long_compilation_is_announced_once(monkeypatch, caplog):
    monkeypatch.setattr(compiler, "_notice", notice := compiler._Notice())
    with notice.counting():
        assert not caplog.messages
    notice.seconds_left = 0.0
    with notice.counting():
        while not caplog.messages:
            time.sleep(0.01)
    uncached(lambda: 2)()
    assert len(caplog.messages) == 1
    assert "`bayesift compile`" in caplog.text
