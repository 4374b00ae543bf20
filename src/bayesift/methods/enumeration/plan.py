"""What a way of enumerating must provide."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

from bayesift.running import Job
from bayesift.tally import Tally

Part = TypeVar("Part")


class PartTask(NamedTuple, Generic[Part]):
    """A part of the space, and what earlier rounds found that lets it skip work."""

    part: Part
    least_log_mass: float  # of the whole space
    top_floor: float  # see `Retention.floors`
    sample_floor: float


class EnumerationPlan(Job[PartTask[Part], Tally]):
    """A job that cuts a space into disjoint parts and tallies each."""

    first_round = 2  # parts that are tallied before any floors are known

    @abstractmethod
    def parts(self) -> Iterator[tuple[Part, float]]:
        """Each part with its share of the work, in an order that depends on the problem alone."""

    @abstractmethod
    def identify(self, part: Part) -> bytes:
        """Bytes that settle which models a part holds, so that a resumed run counts each once."""
