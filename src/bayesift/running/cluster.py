"""The workers of a Dask cluster. Its scheduler places the tasks, and repeats those it loses."""

import math
import pickle
import time
import uuid
import warnings
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import CancelledError
from typing import Any

from bayesift.errors import RunError
from bayesift.running.job import Job, Result, Task
from bayesift.running.remote import JobCache, PickledJob, run_task
from bayesift.running.workers import Workers

_SECONDS_BETWEEN_COUNTS = 2.0
_LOST = (
    "The Dask cluster was closed, restarted or cut off during the run. With a checkpoint, the "
    "same call goes on from where this one stopped."
)


class Cluster(Workers):
    """A Dask client, whose workers may come and go."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._sent: JobCache[tuple[str, Any]] = JobCache()
        self._count, self._counted = 1, -math.inf
        if not _threads(client):
            warnings.warn("The Dask cluster has no workers yet. Waiting for one.", stacklevel=1)

    def count(self) -> int:
        if time.monotonic() > self._counted + _SECONDS_BETWEEN_COUNTS:
            # With no workers yet, a few waiting tasks are what makes an adaptive cluster grow.
            self._count = max(_threads(self._client), 1)
            self._counted = time.monotonic()
        return self._count

    def map(self, job: Job[Task, Result], tasks: Iterable[Task]) -> Generator[Result, None, None]:
        (key, content), pending = self._sent.get(job, self._send_job), deque[Any]()
        sent = (self._submit("task", run_task, key, content, pickle.dumps(task)) for task in tasks)
        try:
            for oldest in self._send_ahead(sent, pending):
                result = oldest.result()
                oldest.release()
                yield pickle.loads(result)
        except CancelledError as error:
            raise RunError(_LOST) from error
        finally:
            for future in pending:
                future.release()  # The scheduler cancels what no one waits for.

    def close(self) -> None:
        self._sent.clear()  # The cluster drops data that no future refers to.

    def _send_job(self, job: Job[Any, Any]) -> tuple[str, Any]:
        """Make the job a task's result: scattered data would die with the worker that held it."""
        pickled = PickledJob.of(job)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # Its advice is to scatter.
            return pickled.key, self._submit("job", bytes, pickled.content)

    def _submit(self, kind: str, *call: object) -> Any:
        return _connected(self._client).submit(*call, key=f"bayesift_{kind}-{uuid.uuid4().hex}")


def _connected(client: Any) -> Any:
    if client.status != "running":
        raise RunError(_LOST)
    return client


def _threads(client: Any) -> int:
    try:
        return sum(_connected(client).nthreads().values())
    except OSError as error:
        raise RunError(_LOST) from error
