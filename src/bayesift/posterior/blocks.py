"""Share the rows of a long table among threads."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Bools, Floats
from bayesift.design import Rows
from bayesift.running import Job, Runner

_ROWS, _MOST_BLOCKS = 1024, 64


@dataclass(frozen=True)
class _Apply(Job[Rows, Floats]):
    function: Callable[[Rows], Floats]

    def __call__(self, task: Rows, stop: Bools) -> Floats:
        return self.function(task)


def by_blocks(function: Callable[[Rows], Floats], rows: Rows, threads: int | None) -> Floats:
    """Join its results' first axes. The blocks depend on the rows alone, not on the threads."""
    if len(rows) <= 2 * _ROWS:
        return function(rows)
    blocks = rows.blocks(max(_ROWS, len(rows) // _MOST_BLOCKS))
    first = function(next(blocks))  # It compiles and caches what the others need.
    with Runner(threads, False) as runner:
        return np.concatenate([first, *runner.map(_Apply(function), blocks)])
