"""The method that scores every model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesift.errors import InputError, check_choice, check_count
from bayesift.evidence.gaussian.smooth import SmoothEvidence
from bayesift.methods.base import Method
from bayesift.methods.calibration import representatives
from bayesift.methods.enumeration.batches import BatchPlan, seconds_per_model
from bayesift.methods.enumeration.cuda_checks import cuda_plan
from bayesift.methods.enumeration.plan import EnumerationPlan
from bayesift.methods.enumeration.pooling import pooled_tally
from bayesift.methods.enumeration.rounds import sum_parts
from bayesift.methods.enumeration.skipping import Screen, SkippingPlan
from bayesift.methods.enumeration.small_tree import SmallTreePlan
from bayesift.methods.enumeration.tree import TreePlan, seconds_per_leaf
from bayesift.model_space import SubsetSpace
from bayesift.problem import Problem
from bayesift.running import Runner
from bayesift.tally import Outcome, Retention, Tally

_MOST_SECONDS = 3e5  # on one core: 2⁴⁷ Gaussian models pass
_MOST_KEPT = 10**7
_FEW_MODELS = 4096  # Fitting this many one by one is quicker than loading the tree's kernel.
_FEW_COLUMNS = 15  # NumPy walks the tree of so many within a few milliseconds of the kernel.


@dataclass(frozen=True)
class Enumerate(Method):
    """Score every admissible model, for exact answers.

    Parameters
    ----------
    keep : int
        How many of the most probable models to list. Inclusion probabilities, the evidence and
        the coefficients' means and variances are over all models, whatever this is. At most
        ten million can be listed.
    device : {"cpu", "cuda"}
        Where to compute. An NVIDIA GPU needs the extra ``bayesift[cuda]``, and takes Gaussian
        models with up to 50 one-column terms and no constraints among them.

    Examples
    --------
    >>> import bayesift as bs
    >>> post = bs.fit("y ~ .", bs.datasets.load("hald"), method=Enumerate(keep=3))
    >>> len(post.models), post.exactness
    (3, 'exact')
    """

    keep: int = 1000
    device: str = "cpu"

    def __post_init__(self) -> None:
        check_count("keep", self.keep)
        check_choice("device", self.device, ("cpu", "cuda"))

    def run(self, problem: Problem, runner: Runner) -> Outcome:
        space = problem.space
        if self.device == "cpu" and estimated_seconds(problem) > _MOST_SECONDS:
            raise InputError(
                f"The {len(space.names):,} candidate terms make {space.count.in_words()} models, "
                "too many to enumerate. Offer fewer terms, or limit a model's size with "
                "Subsets(max_size=...)."
            )
        keeping = retention_for(problem, self.keep)
        if len(parts := problem.parts) > 1 and (self.device == "cuda" or tree_parts(parts[0])):
            each = [self._tally(p, keeping, runner.stage(f"part {i}")) for i, p in enumerate(parts)]
            tally = pooled_tally(problem, each, keeping.top)
        else:
            tally = self._tally(problem, keeping, runner)
        account = f"All {space.count.in_words()} models were accounted for."
        return Outcome(tally, "exact", np.zeros(len(space.names)), account)

    def _tally(self, problem: Problem, keeping: Retention, runner: Runner) -> Tally:
        plan = (cuda_plan if self.device == "cuda" else _plan)(problem, keeping)
        tally = sum_parts(plan, keeping, runner)
        if tally.log_mass == -np.inf:
            raise InputError("Every model in the space has dependent columns or too many of them.")
        return replace(tally, sample=representatives(tally, keeping))


def retention_for(problem: Problem, keep: int) -> Retention:
    """Which models to keep, if a list of so many fits in memory."""
    space = problem.space
    if min(keep, space.count.total) > _MOST_KEPT:
        raise InputError(
            f"keep={keep:,} would list more models than fit in memory: the most is {_MOST_KEPT:,}. "
            "Inclusion probabilities and coefficients do not depend on keep."
        )
    top = int(min(keep, 2 * space.count.total))
    return Retention.seeded(top, len(space.names), problem.settings.seed)


def tree_parts(problem: Problem) -> tuple[SmoothEvidence, SubsetSpace] | None:
    """What the tree needs, if it applies, fits in memory, and beats fitting each model alone."""
    evidence, space, columns = problem.evidence, problem.space, len(problem.design.candidate_names)
    if (
        isinstance(evidence, SmoothEvidence)
        and isinstance(space, SubsetSpace)
        and space.count.total > _FEW_MODELS
        and space.max_terms * columns**2 <= 2e7
        and seconds_per_leaf(problem.design, space) < seconds_per_model(problem)
    ):
        return evidence, space
    return None


def estimated_seconds(problem: Problem) -> float:
    """What enumeration would cost on one core, judged from the problem alone."""
    return problem.space.count.total * sum(
        seconds_per_leaf(part.design, tree[1])
        if (tree := tree_parts(part))
        else seconds_per_model(part)
        for part in problem.parts
    )


def _plan(problem: Problem, keeping: Retention) -> EnumerationPlan[Any]:
    if parts := tree_parts(problem):
        evidence, space = parts
        is_small = len(problem.design.candidate_names) <= _FEW_COLUMNS
        is_free = not space.rules.level.any()
        return (SmallTreePlan if is_small and is_free else TreePlan)(evidence, space, keeping)
    screen = Screen.of(problem)
    return SkippingPlan(problem, keeping, screen) if screen else BatchPlan(problem, keeping)
