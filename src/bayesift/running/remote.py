"""What a job becomes on its way to another process, and what that process does with it."""

import functools
import hashlib
import os
import pickle
import platform
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np

from bayesift.errors import RunError
from bayesift.running.job import Job

Value = TypeVar("Value")

_JOBS_KEPT = 4

_jobs: dict[str, Job[Any, Any]] = {}  # of this process, the least recently used first
_lock = threading.Lock()


@dataclass(frozen=True)
class PickledJob:
    """A pickled job, and the name under which workers keep it."""

    key: str
    content: bytes

    @classmethod
    def of(cls, job: Job[Any, Any]) -> Self:
        """Pack a job."""
        content = pickle.dumps(job)
        return cls(f"{_source_digest()}-{hashlib.sha256(content).hexdigest()}", content)


class JobCache(Generic[Value]):
    """What was made of the last few jobs. They are told apart by identity, and need no hash."""

    def __init__(self) -> None:
        self._made: deque[tuple[Job[Any, Any], Value]] = deque(maxlen=_JOBS_KEPT)

    def get(self, job: Job[Any, Any], make: Callable[[Job[Any, Any]], Value]) -> Value:
        """The job's value, made now unless it is remembered."""
        for known, value in self._made:
            if known is job:
                return value
        self._made.append((job, value := make(job)))
        return value

    def clear(self) -> None:
        """Forget all."""
        self._made.clear()


@dataclass(frozen=True)
class MissingJob:
    """The answer of a process that was given a task but does not have its job."""

    process: str


def run_task(key: str, content: bytes | None, task: bytes, _serial: int = 0) -> bytes | MissingJob:
    """Do a pickled task of the job named `key`, which is unpacked from `content` only once.

    Tasks and results travel as bytes so that no transport hands the kernels unaligned arrays.
    The serial number keeps an executor that remembers calls from repeating a `MissingJob`.
    """
    with _lock:
        job = _jobs.pop(key, None)
        if job is None:
            if content is None:
                return MissingJob(f"{platform.node()}:{os.getpid()}")
            job = _unpack(key, content)
        _jobs[key] = job
        if len(_jobs) > _JOBS_KEPT:
            del _jobs[next(iter(_jobs))]
    return pickle.dumps(job(pickle.loads(task), np.zeros(1, np.bool_)))


def _unpack(key: str, content: bytes) -> Job[Any, Any]:
    """Other code might read the same job differently, and give wrong numbers without an error."""
    if not key.startswith(_source_digest()):
        raise RunError(
            f"A worker on {platform.node()} has another version of bayesift than the caller. "
            "Install the same one everywhere, and restart the workers."
        )
    return pickle.loads(content)


@functools.cache
def _source_digest() -> str:
    digests = (
        hashlib.sha256(path.read_text("utf-8").encode()).digest()  # whatever its line endings
        for path in Path(__file__).parents[1].glob("**/[!.]*.py")
    )
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:16]
