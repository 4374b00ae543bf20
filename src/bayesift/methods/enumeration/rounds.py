"""Add up the tallies of a plan's parts, in an order that no worker or interruption changes."""

import itertools
import math
import zlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesift.archive import Arrays
from bayesift.errors import RunError
from bayesift.methods.enumeration.plan import EnumerationPlan, PartTask
from bayesift.running import Runner
from bayesift.tally import Retention, Tally

_USUAL_ROUND = 512  # parts


@dataclass(frozen=True)
class _Progress:
    """The sum of the first `done` parts. Checkpoints hold it, so its names must not change."""

    round_end: int
    tally: Tally | None = None
    done: int = 0
    share: float = 0.0
    signature: int = 0  # of those parts
    known: tuple[float, ...] = (-math.inf,) * 3  # the thresholds of this round's tasks

    def after(self, result: Tally, share: float, signature: int, keeping: Retention) -> Self:
        """With one more part. Thresholds change only between rounds, whose lengths are fixed."""
        tally = self.tally.merge(result, keeping) if self.tally else result
        done = self.done + 1
        moved = replace(self, tally=tally, done=done, share=self.share + share, signature=signature)
        if done < self.round_end:
            return moved
        # Workers wait for one another at the end of a round, so a long run has longer rounds.
        length = max(min(2 * done, _USUAL_ROUND), done // 4)
        known = (tally.log_mass, *keeping.floors(tally))
        return replace(moved, round_end=done + length, known=known)

    def to_arrays(self) -> Arrays:
        assert self.tally is not None
        return self.tally.to_arrays() | {
            "position": np.array([self.done, self.signature, self.round_end], np.int64),
            "share": np.array(self.share),
            "known": np.array(self.known),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        done, signature, round_end = arrays["position"].tolist()
        share, known = float(arrays["share"]), tuple(arrays["known"].tolist())
        return cls(round_end, Tally.from_arrays(arrays), done, share, signature, known)


def sum_parts(plan: EnumerationPlan[Any], keeping: Retention, runner: Runner) -> Tally:
    """Merge the parts in order, from where the checkpoint left off."""
    saved = runner.restore()
    progress = _Progress.from_arrays(saved) if saved else _Progress(plan.first_round)
    if not (saved and "finished" in saved):
        parts = _parts_left(plan, progress)
        while first := next(parts, None):
            progress = _sum_round(plan, itertools.chain([first], parts), progress, keeping, runner)
        runner.save(lambda: progress.to_arrays() | {"finished": np.array(True)})
    assert progress.tally is not None
    return progress.tally


def _sum_round(
    plan: EnumerationPlan[Any],
    parts: Iterator[tuple[Any, float, int]],
    progress: _Progress,
    keeping: Retention,
    runner: Runner,
) -> _Progress:
    sent: deque[tuple[float, int]] = deque()

    def tasks(count: int, known: tuple[float, ...]) -> Iterator[PartTask[Any]]:
        for part, share, signature in itertools.islice(parts, count):
            sent.append((share, signature))
            yield PartTask(part, *known)

    for result in runner.map(plan, tasks(progress.round_end - progress.done, progress.known)):
        progress = progress.after(result, *sent.popleft(), keeping)
        runner.save(progress.to_arrays)
        runner.report(progress.share, "Enumerating")
    return progress


def _parts_left(
    plan: EnumerationPlan[Any], progress: _Progress
) -> Iterator[tuple[Any, float, int]]:
    """Each part that is not yet summed, its share, and the signature of all parts up to it."""
    parts, signature = plan.parts(), 0
    for part, _ in itertools.islice(parts, progress.done):
        signature = zlib.crc32(plan.identify(part), signature)
    if signature != progress.signature:
        raise RunError(
            "The checkpoint was written by a version of bayesift, or on a machine, that divides "
            "these models in another way. Finish the run there, or delete the file to start again."
        )
    for part, share in parts:
        signature = zlib.crc32(plan.identify(part), signature)
        yield part, share, signature
