"""A file that holds the latest state of each stage of one call."""

import os
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesift.archive import Arrays, FilePath, Format, check_writable, exists
from bayesift.errors import InputError, RunError
from bayesift.running.call import Call

_FORMAT = Format("checkpoint", version=2)
_SECONDS_BETWEEN_WRITES = 2.0
_WORK_PER_WRITING = 50  # On a slow disk, writes are spaced to take 2% of the time.
_REMEDY = "It was left as it is: name another file, or delete this one to start again."


@dataclass(frozen=True, eq=False)
class Saved:
    """What a checkpoint holds: its call's fingerprint, and each stage's state."""

    version: int
    call: Mapping[str, str]
    stages: dict[str, Arrays]
    outdated: str | None = None  # why its work is no longer valid


Upgrade = Callable[[Saved], Saved]


class Checkpoint:
    """Opening one refuses a file that is not this call's, or a path that cannot be written."""

    def __init__(self, path: FilePath, call: Call, upgrade: Upgrade | None = None) -> None:
        if not isinstance(path, str | os.PathLike):
            raise RunError(f"checkpoint must be the path of a file, not {path!r}.")
        try:
            check_writable(path)
        except InputError as error:
            raise RunError(str(error)) from error
        self._path, self._call = path, call
        self._stages = self._read(upgrade) if exists(path) else {}
        self._is_written = True
        self._due = time.monotonic()

    def get(self, stage: str) -> Arrays | None:
        """A copy of the stage's latest state."""
        return _copy(self._stages[stage]) if stage in self._stages else None

    def put(self, stage: str, state: Mapping[str, NDArray[Any]]) -> None:
        """Note a copy of the stage's state, and write the file if that is due."""
        self._stages[stage] = _copy(state)
        self._is_written = False
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        """Write whatever is not yet in the file."""
        if self._is_written:
            return
        start = time.monotonic()
        stages = {stage: list(state) for stage, state in self._stages.items()}
        arrays = {
            f"{number}/{name}": array
            for number, state in enumerate(self._stages.values())
            for name, array in state.items()
        }
        try:
            _FORMAT.write(self._path, {"call": self._call.fingerprint, "stages": stages}, arrays)
            self._is_written = True
        except InputError as error:  # A full disk must not cost the work that is in memory.
            warnings.warn(f"{error} The checkpoint is not up to date.", stacklevel=1)
        end = time.monotonic()
        self._due = end + max(_SECONDS_BETWEEN_WRITES, _WORK_PER_WRITING * (end - start))

    def _read(self, upgrade: Upgrade | None) -> dict[str, Arrays]:
        shown = repr(os.fspath(self._path))
        try:
            contents = _FORMAT.read(self._path)
        except InputError as error:
            raise RunError(f"{error} {_REMEDY}") from error
        try:
            call = {name: str(text) for name, text in contents.meta["call"].items()}
            stages = {
                stage: {name: contents.arrays[f"{number}/{name}"] for name in names}
                for number, (stage, names) in enumerate(contents.meta["stages"].items())
            }
        except (AttributeError, KeyError, TypeError) as error:
            raise RunError(f"The checkpoint {shown} is damaged. {_REMEDY}") from error
        saved = Saved(contents.version, call, stages)
        saved = upgrade(saved) if upgrade else saved
        if difference := self._call.difference(saved.call):
            raise RunError(f"The checkpoint {shown} is from another call: {difference}. {_REMEDY}")
        if saved.outdated is None:
            return saved.stages
        warnings.warn(
            f"The checkpoint {shown} is from an earlier release, and its work will be done again: "
            f"{saved.outdated}.",
            stacklevel=1,
        )
        return {}


def _copy(state: Mapping[str, NDArray[Any]]) -> Arrays:
    return {name: np.array(array) for name, array in state.items()}
