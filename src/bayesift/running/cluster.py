"""The workers of a Dask cluster. Its scheduler places the tasks, and repeats those it loses."""

import math
import pickle
import time
import uuid
import warnings
from collections import deque
from concurrent.futures import CancelledError
from typing import Any

from bayesift.errors import RunError
from bayesift.running.job import Job, Result, Task
from bayesift.running.remote import Parcel, Recent, run_task
from bayesift.running.workers import Flight, Workers

_SECONDS_BETWEEN_COUNTS = 2.0
_LOST = (
    "The Dask cluster was closed, restarted or cut off during the run. With a checkpoint, the "
    "same call goes on from where this one stopped."
)


class Cluster(Workers):
    """A Dask client, whose workers may come and go."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._sent: Recent[tuple[str, Any]] = Recent()
        self._count, self._counted = 1, -math.inf
        if not _threads(client):
            warnings.warn("The Dask cluster has no workers yet. Waiting for one.", stacklevel=1)

    def count(self) -> int:
        if time.monotonic() > self._counted + _SECONDS_BETWEEN_COUNTS:
            # With no workers yet, a few waiting tasks are what makes an adaptive cluster grow.
            self._count = max(_threads(self._client), 1)
            self._counted = time.monotonic()
        return self._count

    def flight(self, job: Job[Task, Result]) -> Flight[Task, Result]:
        return _ClusterFlight(self._client, *self._sent.get(job, self._send_job))

    def close(self) -> None:
        self._sent.clear()  # The cluster drops data that no future refers to.

    def _send_job(self, job: Job[Any, Any]) -> tuple[str, Any]:
        """Make the job a task's result: scattered data would die with the worker that held it."""
        parcel = Parcel.of(job)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # Its advice is to scatter.
            content = _connected(self._client).submit(bytes, parcel.content, key=_new_key("job"))
        return parcel.key, content


class _ClusterFlight(Flight[Task, Result]):
    def __init__(self, client: Any, key: str, content: Any) -> None:
        self._client, self._key, self._content = client, key, content
        self._futures: deque[Any] = deque()

    def send(self, task: Task) -> None:
        arguments = self._key, self._content, pickle.dumps(task)
        future = _connected(self._client).submit(run_task, *arguments, key=_new_key("task"))
        self._futures.append(future)

    def take(self) -> Result:
        try:
            result = self._futures[0].result()
        except CancelledError as error:
            raise RunError(_LOST) from error
        self._futures.popleft().release()
        return pickle.loads(result)

    def cancel(self) -> None:
        for future in self._futures:
            future.release()  # The scheduler cancels what no one waits for.


def _connected(client: Any) -> Any:
    if client.status != "running":
        raise RunError(_LOST)
    return client


def _threads(client: Any) -> int:
    try:
        return sum(_connected(client).nthreads().values())
    except OSError as error:
        raise RunError(_LOST) from error


def _new_key(kind: str) -> str:
    return f"bayesift_{kind}-{uuid.uuid4().hex}"
