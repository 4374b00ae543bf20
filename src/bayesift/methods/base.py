"""The one shape of a method."""

from abc import ABC, abstractmethod

from bayesift.errors import InputError, check_count
from bayesift.problem import Problem
from bayesift.running import Runner
from bayesift.tally import Outcome


class Method(ABC):
    """A way to find the posterior over models. It refuses up front what it cannot do."""

    @abstractmethod
    def run(self, problem: Problem, runner: Runner) -> Outcome:
        """Explore the problem's space."""


def check_size(option: str, value: int, most: int, least: int = 1) -> None:
    """Refuse a value that is no count, or so large that it would exhaust memory or never end."""
    check_count(option, value, least)
    if value > most:
        raise InputError(f"{option} may be at most {most:,}, not {value:,}.")
