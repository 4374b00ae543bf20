"""The choice of method when the caller names none."""

from bayesift.methods.base import Method
from bayesift.methods.enumeration.batches import seconds_per_model
from bayesift.methods.enumeration.method import Enumerate, estimated_seconds
from bayesift.methods.sampling.method import Sample, is_a_list
from bayesift.methods.sampling.outcome import LISTED
from bayesift.problem import Problem
from bayesift.tally import SAMPLE_SIZE

_QUICK = 30.0  # seconds on one core


def default_method(problem: Problem) -> Method:
    """Enumerate if that is quick, or no slower than sampling.

    A sampled result fits its listed and drawn models one by one, so it cannot be cheaper than so
    many fits. The cost is judged from the problem's size, so every machine makes the same choice.
    """
    affordable = max(_QUICK, (LISTED + SAMPLE_SIZE) * seconds_per_model(problem))
    is_quick = is_a_list(problem.space) or estimated_seconds(problem) <= affordable
    return Enumerate() if is_quick else Sample()
