"""Bring what an earlier release stored to the present format. No other module knows old ones."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from bayesift.archive import Contents
from bayesift.evidence.gaussian.smooth import SmoothEvidence
from bayesift.evidence.glm.cautions import on_separation
from bayesift.evidence.glm.mixture import LaplaceMixture
from bayesift.problem import Problem
from bayesift.running.checkpoint import Saved
from bayesift.tally import SAMPLE_SIZE, Outcome

_TERMS = "the list of candidate terms"
_MONTE_CARLO = 0.05  # in sds: more than draws would leave
_SAMPLERS = ("Sample", "MC3", "ReversibleJump")


def upgrade_result(contents: Contents) -> Contents:
    """A saved result of any format, in the newest."""
    if contents.version < 2:  # Its priors counted every row and every column of the base.
        absorbed = {"observations": 0, "columns": 0}
        outcome = contents.meta["outcome"] | {"has_final_moments": True}
        meta: dict[str, Any] = contents.meta | {
            "absorbed": absorbed,
            "design": contents.meta["design"] | {"has_means": True},
            "outcome": outcome,
            "error_remarks": [],
        }
        contents = replace(contents, version=2, meta=meta)
    return contents


def upgrade_outcome(version: int, problem: Problem, outcome: Outcome) -> Outcome:
    """Format 1 stored rough moments for a very skewed GLM, and reported those of draws instead."""
    if version >= 2 or (outcome.exactness, problem.evidence.method) != ("exact", "laplace"):
        return outcome
    sample, stored = outcome.tally.sample, outcome.tally.moments
    mixture = problem.evidence.mixture(sample.models, softmax(sample.log_weights))
    assert isinstance(mixture, LaplaceMixture)
    # It drew only near separation. It gave absorbed effects normals, which moves the slopes too.
    if mixture.average.groups or not on_separation(mixture.average):
        return outcome
    drawn, sd = mixture.moments(), np.sqrt(stored.variance)
    is_rough = np.abs([drawn.mean - stored.mean, np.sqrt(drawn.variance) - sd]) > _MONTE_CARLO * sd
    if is_rough.any():
        return replace(outcome, tally=replace(outcome.tally, moments=drawn))
    return outcome


def upgrade_checkpoint(
    saved: Saved, fingerprint: Mapping[str, str], problem: Problem, defaults: Collection[str]
) -> Saved:
    """A checkpoint of any format, as this release would describe the call that wrote it.

    `fingerprint` and `problem` are the present call's, and `defaults` the options that it left out.
    """
    if saved.version >= 2:
        return saved
    call, reasons = dict(saved.call), []
    if "method" in defaults and call.get("method") == "Sample" != fingerprint.get("method"):
        reasons.append("the default method has changed")
        call = {name: text for name, text in call.items() if name.split(".")[0] != "method"}
        call |= {name: text for name, text in fingerprint.items() if name.split(".")[0] == "method"}
    for names, reason in _changes_since_format_1(saved.call, fingerprint, problem, defaults):
        call |= {name: fingerprint[name] for name in names}
        reasons.append(reason)
    stages = {
        re.sub(r"^revision \d+|/moments \d+", "", name): state
        for name, state in saved.stages.items()
    }
    for state in stages.values():
        if "known" in state and "finished" not in state:
            if state["share"] == state["position"][0] == 1:  # Its only part is done.
                state["finished"] = np.array(True)
            elif (
                isinstance(problem.evidence, SmoothEvidence)
                and problem.space.count.total > SAMPLE_SIZE
            ):
                reasons.append("its models are now divided in another way")
    return Saved(2, call, stages, next(iter(reasons), None))


def _changes_since_format_1(
    then: Mapping[str, str], now: Mapping[str, str], problem: Problem, defaults: Collection[str]
) -> Iterator[tuple[list[str], str]]:
    """Why the same call gives another posterior now, with the entries that differ for it."""
    design = problem.design
    differ = {name for name in now.keys() & then.keys() if then[name] != now[name]}
    for option, name, old in (("prior", "prior.g", "'n'"), ("model_prior", "model_prior.b", "1")):
        if option in defaults and name in differ and then[name] == old:
            yield [name], f"the default {option} has changed"
    by_term = differ & {"prior.variance", "model_prior.probability", "space.requires"}
    if by_term and design.copies:
        yield [*by_term], "what the options say of a copy now holds for the kept term"
    has_dot = re.search(r"(?<![\w.])\.(?![\w.])", design.formula)
    if _TERMS in differ and has_dot and len(design.separate_terms()) < len(design.terms):
        yield [_TERMS, "data"], "'.' now keeps the columns that other terms use"
    has_both_slopes = any("[False]" in name for name in design.base_names + design.candidate_names)
    if (columns := differ & {_TERMS, "always"}) and has_both_slopes:
        yield [*columns], "a boolean in an interaction now counts as a factor"
    if design.structure.strata and "always" in differ:
        changed = {"always", "strata", _TERMS} & now.keys()
        yield [*changed], "a factor with few rows to a level now gives a conditional likelihood"
    if then.get("the command") == "fit" and then.get("method") in _SAMPLERS:
        yield [], "its chains did not look for every mode"
    if problem.evidence.dimensions.observations < design.observations:
        yield [], "priors no longer count the rows that fixed effects take"
    if then.get("the command") == "fit" and problem.evidence.method == "laplace":
        yield [], "its coefficients' moments allowed for skew in another way"
    if now.get("errors") == "'auto'" and "cluster" in defaults:
        yield ["errors"], "these data now get robust errors"
