"""Workers behind any `concurrent.futures.Executor`, which cannot address one of them.

A task names its job and goes without it. A process that lacks the job says so, and the task goes
again with the job attached. So each process gets the data about once, even if it starts late.
"""

import itertools
import pickle
from collections import Counter, deque
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass

from bayesift.running.job import Job, Result, Task
from bayesift.running.remote import JobCache, MissingJob, PickledJob, run_task
from bayesift.running.workers import Workers

_serials = itertools.count()


@dataclass(frozen=True)
class _Attempt:
    task: bytes
    serial: int
    future: Future[bytes | MissingJob]


class Pool(Workers):
    """An executor whose workers may be other processes."""

    def __init__(self, executor: Executor, count: int) -> None:
        self._executor, self._count = executor, count
        self._pickled: JobCache[PickledJob] = JobCache()
        self._copies_sent: Counter[str] = Counter()

    def count(self) -> int:
        return self._count

    def map(self, job: Job[Task, Result], tasks: Iterable[Task]) -> Generator[Result, None, None]:
        pickled, pending = self._pickled.get(job, PickledJob.of), deque[_Attempt]()
        answered: dict[str, int] = {}  # by process: the serial of the last copy sent for it
        sent = (self._submit(pickled, pickle.dumps(task)) for task in tasks)
        try:
            for _ in self._send_ahead(sent, pending):
                yield pickle.loads(self._oldest_result(pickled, pending, answered))
        finally:
            for attempt in pending:
                attempt.future.cancel()

    def close(self) -> None:
        self._pickled.clear()

    def _submit(self, pickled: PickledJob, task: bytes, is_asked_for: bool = False) -> _Attempt:
        """Start a task. The job goes along if a worker asked, or if one cannot have it yet."""
        carries = is_asked_for or self._copies_sent[pickled.key] < self._count
        self._copies_sent[pickled.key] += carries
        content, serial = pickled.content if carries else None, next(_serials)
        future = self._executor.submit(run_task, pickled.key, content, task, serial)
        return _Attempt(task, serial, future)

    def _oldest_result(
        self, pickled: PickledJob, pending: deque[_Attempt], answered: dict[str, int]
    ) -> bytes:
        """Wait for it, and meanwhile send again each task whose job was missing."""
        while True:
            running = []
            for place, attempt in enumerate(list(pending)):
                future = attempt.future
                if not future.done():
                    running.append(future)
                elif not future.exception() and isinstance(answer := future.result(), MissingJob):
                    # An idle process turns down a whole queue of tasks, and one copy answers all.
                    is_new_request = attempt.serial > answered.get(answer.process, -1)
                    again = pending[place] = self._submit(pickled, attempt.task, is_new_request)
                    running.append(again.future)
                    if is_new_request:
                        answered[answer.process] = again.serial
            oldest = pending[0].future
            if oldest.done() and isinstance(result := oldest.result(), bytes):
                return result
            wait(running, return_when=FIRST_COMPLETED)
