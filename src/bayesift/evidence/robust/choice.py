"""Settle which errors a fit uses, and what its summary says of them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayesift.errors import InputError
from bayesift.evidence.base import Evidence
from bayesift.evidence.gaussian.intrinsic import IntrinsicEvidence
from bayesift.evidence.glm.grouped import GroupedEvidence, family_of
from bayesift.evidence.robust.correction import Correction, correct
from bayesift.evidence.robust.hints import LEAST_CLUSTERS, ask, label_columns
from bayesift.evidence.robust.linearisation import Linearisable
from bayesift.evidence.robust.reference import (
    Reference,
    can_be_overdispersed,
    has_variance,
    likelihood_of,
)
from bayesift.evidence.robust.screening import (
    Cause,
    find_cause,
    find_cause_in_strata,
    large_factors,
    sample_rows,
)
from bayesift.evidence.robust.tempering import Tempering
from bayesift.model_list import ModelList


@dataclass(frozen=True, eq=False)
class Errors:
    """What a fit takes its errors to be. By default they are classical."""

    correction: Correction | Tempering | None = None
    remarks: tuple[str, ...] = ()  # for the summary's first lines

    @property
    def kind(self) -> str:
        """Either "classical" or "robust"."""
        return "classical" if self.correction is None else "robust"

    def about(self, classical: Evidence, terms: tuple[int, ...]) -> Self:
        """The same kind, with another model as the reference. That model has its own estimates."""
        if not isinstance(old := self.correction, Correction):
            return self
        reference = Reference.at(classical, terms)
        return replace(
            self, correction=correct(reference, old.clusters, never_smaller=old.never_smaller)
        )


def choose_errors(classical: Evidence, option: str, frame: pd.DataFrame | None) -> Errors:
    """For the option `errors`, and the design's clusters. The frame is the caller's whole table."""
    design = classical.design
    if option == "robust" or design.structure.cluster is not None:
        _check_options(classical, option)
        return _as_asked(_usable_reference(classical), frame)
    if option == "auto" and isinstance(classical, GroupedEvidence):
        return _beside_effects(classical)
    if option == "classical" or design.structure.forms or not _has_scores(classical):
        return Errors()
    labels, has_rows = label_columns(design, frame), not isinstance(classical, Linearisable)
    if not (
        labels or can_be_overdispersed(classical) or (not design.labels and large_factors(design))
    ):
        return Errors()
    reference = Reference.of(classical)
    if _is_saturated(reference) or reference.is_exact:
        return Errors()
    if not has_rows:
        if cause := find_cause_in_strata(reference):
            return _cured(reference, cause)
        each = reference.linearisable.leading(reference.terms)
        return Errors(None, max((ask(own, design.rows(), labels, ()) for own in each), key=len))
    sample = sample_rows(design)
    residuals = reference.residuals(design.rows().take(sample))
    cause = find_cause(reference, residuals, sample)
    errors = _cured(reference, cause) if cause else Errors()
    if cause and cause.factor:
        return errors
    labels = {name: label.take(sample) for name, label in labels.items()}
    asked = ask(residuals.pearson, residuals.rows, labels, _forms(reference))
    return replace(errors, remarks=errors.remarks + asked)


def _beside_effects(classical: GroupedEvidence) -> Errors:
    """A random intercept allows for the dependence, but not for overdispersion within groups."""
    family, rows = family_of(classical.laplace), classical.design.rows()
    if family.extra_count or (family.is_proportion and rows.trials.max() == 1):
        return Errors()
    if (tempering := Tempering.needed(Reference.of(classical))) is None:
        return Errors()
    said = (
        "Errors are robust, because the counts are overdispersed within their groups: each counts "
        f"as if its variance were {tempering.dispersion:,.1f} times what the family allows. "
        "errors='classical' gives the textbook model. Another model may fit better. "
        f"{family.remedy_for_overdispersion}"
    )
    return Errors(tempering, (said,))


def _check_options(classical: Evidence, option: str) -> None:
    structure = classical.design.structure
    given = "errors='robust'" if structure.cluster is None else f"cluster={structure.cluster!r}"
    if option == "classical":
        raise InputError(
            f"{given} asks for robust errors, so it cannot go with errors='classical'."
        )
    if structure.forms:
        raise InputError(
            f"{given} cannot go with {structure.forms[0]}, which already says how the rows depend "
            "on each other. Use one or the other."
        )
    if not _has_scores(classical):
        raise InputError(f"{given} is not available for this family, whose rows are not separate.")
    if isinstance(classical, IntrinsicEvidence):
        raise InputError(
            f"{given} cannot go with IntrinsicBayesFactor, whose training samples are independent "
            "rows. Use the default prior."
        )


def _has_scores(classical: Evidence) -> bool:
    """A likelihood that is no sum over rows must give its own."""
    likelihood = likelihood_of(classical)
    if likelihood is None or isinstance(classical, Linearisable):
        return True
    return not (classical.design.labels or likelihood.compiled.coupling)


def _is_saturated(reference: Reference) -> bool:
    """In a table with a column for each cell, any misfit of a smaller model may be signal."""
    left_out = len(reference.design.candidate_names) - len(reference.columns)
    return reference.degrees < 1 or (
        reference.likelihood is not None and left_out == reference.degrees
    )


def _usable_reference(classical: Evidence) -> Reference:
    reference = Reference.of(classical)
    if reference.degrees < 1:
        raise InputError("Robust errors need more rows than the base model has columns.")
    if reference.is_exact:
        classical.log_bayes_factors(ModelList.of([reference.terms]))  # It names the columns.
    return reference


def _as_asked(reference: Reference, frame: pd.DataFrame | None) -> Errors:
    design = reference.design
    name, codes = design.structure.cluster, design.cluster_codes
    if codes is None:
        return _by_rows(reference, frame)
    if (count := len(np.unique(codes))) < LEAST_CLUSTERS:
        raise InputError(
            f"There are too few clusters: {name!r} has {count}, and robust errors need at "
            f"least {LEAST_CLUSTERS}. Give each its own intercept instead, with always='C({name})'."
        )
    said = (
        f"Errors are robust to dependence within the {count:,} clusters of {name!r}, "
        f"as asked.{_on_width(reference)}"
    )
    return Errors(correct(reference, codes, never_smaller=False), (said,))


def _by_rows(reference: Reference, frame: pd.DataFrame | None) -> Errors:
    """Dependence that "auto" would cure or ask about is no less a fault here."""
    rows, labels = reference.design.rows(), label_columns(reference.design, frame)
    if isinstance(reference.evidence, Linearisable):
        pearson = reference.linearisation.leading
    else:
        pearson = (residuals := reference.residuals(rows)).pearson
        if (cause := find_cause(reference, residuals, slice(None))) and cause.factor:
            return _cured(reference, cause)
    said = f"Errors are robust to unequal variances (HC3), as asked.{_on_width(reference)}"
    asked = ask(pearson, rows, labels, _forms(reference))
    return Errors(correct(reference, None, never_smaller=False), (said, *asked))


def _forms(reference: Reference) -> tuple[str, ...]:
    """Those that a hint may offer."""
    if reference.likelihood is None:
        return "random intercept", "ar1"
    is_plain = not isinstance(reference.evidence, Linearisable)
    return ("random intercept",) if is_plain and has_variance(reference.likelihood) else ()


def _cured(reference: Reference, cause: Cause) -> Errors:
    why = _reason(reference, cause)
    if isinstance(reference.evidence, IntrinsicEvidence):
        said = f"Errors are too small, because {why}. This prior has no robust ones: use another."
        return Errors(None, (said,))
    codes = large_factors(reference.design)[cause.factor] if cause.factor else None
    said = f"Errors are robust, because {why}.{_on_width(reference)}"
    said += " errors='classical' gives the textbook model."
    if reference.likelihood and not cause.factor:
        said += f" Another model may fit better. {_remedy(reference)}"
    return Errors(correct(reference, codes, never_smaller=True), (said,))


def _reason(reference: Reference, cause: Cause) -> str:
    if cause.kind == "overdispersion":
        assert reference.likelihood is not None
        return (
            f"the {'counts' if reference.likelihood.is_discrete else 'amounts'} are overdispersed: "
            f"their variance is {cause.ratio:,.1f} times what the family allows"
        )
    what = "the rows' variances are unequal"
    if cause.factor:
        what = f"rows depend on each other within the levels of {cause.factor}"
    elif reference.likelihood is not None:
        what = "some rows are overdispersed more than others"
    return (
        f"{what}: the variance of the estimate for {cause.where!r} is about {cause.ratio:,.1f} "
        "times the classical one"
    )


def _remedy(reference: Reference) -> str:
    design = reference.design
    assert reference.likelihood is not None
    is_follow_up = design.rows().response.max() == 1 and "offset" in design.companions
    if reference.likelihood.is_discrete and is_follow_up:
        return "In follow-up, the rate may change with time: split it, and add a term for time."
    return reference.likelihood.remedy_for_overdispersion


def _on_width(reference: Reference) -> str:
    said = " With so many candidates for the rows, one cautious factor widens all their errors."
    return said * (not reference.is_full)
