"""The method that proves its answer without scoring every model."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit, logsumexp

from bayesift.errors import InputError, check_count, check_number
from bayesift.evidence.gaussian.smooth import SmoothEvidence
from bayesift.methods.base import Method
from bayesift.methods.calibration import representatives
from bayesift.methods.certify.certificate import Certificate, rounding_error
from bayesift.methods.certify.cover import Cover
from bayesift.methods.certify.job import PruningJob, PruningTask
from bayesift.methods.certify.start import good_models, log_most_mass, tally_of
from bayesift.methods.enumeration import Enumerate, estimated_seconds, tree_parts
from bayesift.methods.enumeration.method import retention_for
from bayesift.methods.enumeration.tree import TreePlan
from bayesift.model_space import SubsetSpace
from bayesift.problem import Problem
from bayesift.running import Runner
from bayesift.tally import Outcome, Retention

_LEAST_TOLERANCE = 1e-6
_MOST_COLUMNS = 400  # A bound costs the cube of their number.
_MOST_SECONDS_WHOLE = 600.0  # on one core, for a space that cannot be pruned
_FIRST_RATIO = math.log(0.01)


@dataclass(frozen=True)
class Certify(Method):
    """Score the models that matter, and prove that all others together matter little.

    It needs the Gaussian family with the g-prior, a mixture of g-priors, local empirical Bayes,
    BIC or AIC. It is quick when the posterior is concentrated, however many models there are.

    Parameters
    ----------
    tolerance : float
        The largest error to allow in any inclusion probability; at least 1e-6.
    max_seconds : float, optional
        When to stop and return the wider bound that has been reached. Compiling is not counted.
    keep : int
        How many of the most probable scored models to list.

    Examples
    --------
    >>> import bayesift as bs
    >>> post = bs.fit("y ~ .", bs.datasets.load("uscrime_log"), method=Certify(tolerance=0.01))
    >>> post.exactness, bool(post.inclusion_error.max() <= 0.01)
    ('certified', True)
    """

    tolerance: float = 1e-3
    max_seconds: float | None = None
    keep: int = 1000

    def __post_init__(self) -> None:
        check_number("tolerance", self.tolerance, below=1)
        if self.tolerance < _LEAST_TOLERANCE:
            raise InputError(
                f"tolerance must be at least {_LEAST_TOLERANCE:g}, to leave room for rounding "
                f"error, not {self.tolerance!r}."
            )
        if self.max_seconds is not None:
            check_number("max_seconds", self.max_seconds)
        check_count("keep", self.keep)

    def run(self, problem: Problem, runner: Runner) -> Outcome:
        evidence, space, settings = problem.evidence, problem.space, problem.settings
        if not isinstance(evidence, SmoothEvidence) or problem.tuned is not None:
            raise InputError(
                "Certify needs the Gaussian family with the g-prior, a mixture of g-priors, local "
                f"empirical Bayes, BIC or AIC, not {settings.family} with {settings.prior}. Use "
                "Enumerate() or Sample()."
            )
        if not isinstance(space, SubsetSpace) or self._must_score_whole(problem):
            outcome = self._score_whole(problem, runner)
        else:
            keeping = retention_for(problem, max(self.keep, 2))
            plan = TreePlan(evidence, space, keeping)
            outcome = self._conclude(problem, keeping, self._prune(problem, plan, runner))
        return replace(outcome, tally=replace(outcome.tally, top=outcome.tally.top[: self.keep]))

    def _must_score_whole(self, problem: Problem) -> bool:
        """Whether nothing can be skipped. Such a space is refused unless it is small."""
        size = problem.evidence.dimensions
        if size.candidates >= size.degrees:
            cause = (
                f"The {size.candidates:,} candidate columns together fit the "
                f"{size.observations:g} rows exactly, so Certify can rule no model out"
            )
        elif size.candidates > _MOST_COLUMNS or not tree_parts(problem):
            cause = f"The {size.candidates:,} candidate columns are too many for Certify's bounds"
        else:
            return False
        if estimated_seconds(problem) > max(
            min(self.max_seconds or math.inf, _MOST_SECONDS_WHOLE), 1
        ):
            raise InputError(
                f"{cause}, and {problem.space.count.in_words()} models are too many to score in "
                "time. Offer fewer terms, or use Sample()."
            )
        return True

    def _score_whole(self, problem: Problem, runner: Runner) -> Outcome:
        whole = Enumerate(keep=max(self.keep, 2)).run(problem, runner)
        rounding = rounding_error(problem.design, whole.tally.top.models)
        certificate = Certificate(whole.tally.log_mass, -math.inf, -math.inf, rounding)
        outcome = certificate.outcome(whole.tally, self.tolerance)
        return replace(outcome, account=f"{whole.account} {outcome.account}")

    def _prune(self, problem: Problem, plan: TreePlan, runner: Runner) -> Cover:
        """Work in rounds. Only their results decide what comes next, never who ran them."""
        job, saved = PruningJob(plan), runner.restore()
        runner.map(job, [])  # Compile before the clock starts.
        deadline = time.monotonic() + (self.max_seconds or math.inf)
        if saved is None:
            cover = Cover.untouched(good_models(problem, plan), log_most_mass(plan), _FIRST_RATIO)
        else:
            cover = Cover.from_arrays(saved)
        while time.monotonic() < deadline and (cover.queue or cover.log_scored > -math.inf):
            certificate = _certificate(problem, cover)
            allowed = max(self.tolerance - 2 * certificate.rounding, self.tolerance / 2)
            if (excess := certificate.log_odds - logit(allowed)) <= 0:
                break
            progress = math.log(certificate.error) / math.log(self.tolerance)
            runner.report(progress, f"Certifying: error under {certificate.error:.2g}")
            while not cover.queue:
                cover.tighten(float(excess))
            _run_round(job, cover, runner, deadline)
            runner.save(cover.to_arrays)
        return cover

    def _conclude(self, problem: Problem, keeping: Retention, cover: Cover) -> Outcome:
        if not len(cover.found.top):
            raise InputError(
                "No model was found in time. Raise max_seconds."
                if cover.queue
                else "Every model in the space has dependent columns or too many of them."
            )
        tally, certificate = cover.tally(keeping), _certificate(problem, cover)
        if logsumexp(tally.top.log_weights) > tally.log_mass + 2 * certificate.rounding:
            # Stopped early: the best models found so far outweigh the finished pieces.
            log_most = float(np.logaddexp(tally.log_mass, certificate.log_skipped))
            tally = tally_of(problem, keeping, tally.top.models)
            rest = 2 * certificate.rounding - math.expm1(min(tally.log_mass - log_most, 0.0))
            log_rest = log_most + math.log(rest)
            certificate = replace(certificate, log_scored=tally.log_mass, log_skipped=log_rest)
        return certificate.outcome(
            replace(tally, sample=representatives(tally, keeping)), self.tolerance
        )


def _certificate(problem: Problem, cover: Cover) -> Certificate:
    rounding = rounding_error(problem.design, cover.found.top.models)
    return Certificate(cover.log_scored, cover.log_skipped, cover.log_peak, rounding)


def _run_round(job: PruningJob, cover: Cover, runner: Runner, deadline: float) -> None:
    """A round is a small share of the pieces, so that the last does little needless work."""
    keeping, length = job.plan.keeping, min(max(len(cover.pieces) // 8, 16), 1024)
    known, results = (cover.log_threshold, *keeping.floors(cover.found)), []
    for result in runner.map(
        job, (PruningTask(trees, *known) for _, trees in cover.queue[:length])
    ):
        results.append(result)
        if time.monotonic() >= deadline:
            break
    cover.absorb(results, keeping)
