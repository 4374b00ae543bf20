import sys
from types import ModuleType

import numba
import pytest

from bayesift.kernels.fingerprint import fingerprint

SOURCE = """
import numpy as np
from typing import NamedTuple
from numba.extending import overload
from bayesift.kernels.jit import routine
import settings

WEIGHTS, UNUSED = np.arange(2000.0), 10
class Used(NamedTuple): first: int
def ability(state): ...
overload(ability)(lambda state: lambda state: 11)
def unused(): return 12
@routine
def callee(): return WEIGHTS[13] + settings.STEP
def caller(state): return callee() + ability(state)  # A comment.
"""


def digest(monkeypatch, source, step=1):
    monkeypatch.setitem(sys.modules, "settings", ModuleType("settings"))
    sys.modules["settings"].STEP = step
    space = {"__name__": "example"}
    exec(source, space)
    return fingerprint(space["caller"], (numba.typeof(space["Used"](1)),))


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("[13]", "[14]", True),
        ("2000.0)", "2000.0).clip(0, 1998)", True),
        (": 11", ": 21", True),
        ("first", "third", True),
        ("return 12", "return 22", False),
        (", 10", ", 20", False),
        ("# A comment.", "\n\n", False),
    ],
)
def test_only_what_the_code_depends_on_matters(monkeypatch, old, new, matters):
    assert (digest(monkeypatch, SOURCE) != digest(monkeypatch, SOURCE.replace(old, new))) == matters


def test_a_constant_of_another_module_matters(monkeypatch):
    assert digest(monkeypatch, SOURCE, 1) != digest(monkeypatch, SOURCE, 2)
