"""Settle which errors a fit uses, and what its summary says of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesift.errors import InputError
from bayesift.evidence.base import Evidence
from bayesift.evidence.gaussian.independent import IndependentEvidence
from bayesift.evidence.gaussian.smooth import SmoothEvidence
from bayesift.evidence.robust.hints import ask, label_columns
from bayesift.evidence.robust.reference import Reference, has_variance, likelihood_of
from bayesift.evidence.robust.sandwich import LEAST_CLUSTERS, Correction, correct
from bayesift.evidence.robust.screening import Cause, find_cause, large_factors, sample_rows
from bayesift.model_list import ModelList


@dataclass(frozen=True, eq=False)
class Errors:
    """What a fit takes its errors to be. By default they are classical."""

    correction: Correction | None = None
    remarks: tuple[str, ...] = ()  # for the summary's first lines

    @property
    def kind(self) -> str:
        """Either "classical" or "robust"."""
        return "classical" if self.correction is None else "robust"


def choose_errors(classical: Evidence, option: str, frame: pd.DataFrame) -> Errors:
    """For the option `errors`, and the design's clusters. The frame is the caller's whole table."""
    design = classical.design
    is_asked = option == "robust" or design.structure.cluster is not None
    _check_options(classical, option, is_asked)
    if option == "classical" or design.structure.forms or not _has_independent_rows(classical):
        return Errors()
    if design.structure.cluster is not None:
        return _clustered(_usable_reference(classical))
    is_binary, labels = _is_binary(classical), label_columns(design, frame)
    if is_binary and not (is_asked or labels or large_factors(design)):
        return Errors()  # The mean of one trial fixes its variance.
    reference = _usable_reference(classical) if is_asked else Reference.of(classical)
    if not is_asked and (_is_saturated(reference) or reference.is_exact):
        return Errors()
    sample = sample_rows(design)
    residuals = reference.residuals(design.rows().take(sample))
    cause = find_cause(
        reference, residuals, sample, is_binary or not has_variance(reference.likelihood)
    )
    if cause and cause.factor:
        return _cured(reference, cause)
    labels = {name: codes[sample] for name, codes in labels.items()}
    asked = ask(residuals, labels, reference.likelihood is None)
    if is_asked:
        correction = correct(reference, None, never_smaller=False)
        said = f"Errors are robust to unequal variances (HC3), as asked.{_on_width(reference)}"
        return Errors(correction, (said, *asked))
    cured = _cured(reference, cause) if cause else Errors()
    return Errors(cured.correction, (*cured.remarks, *asked))


def _check_options(classical: Evidence, option: str, is_asked: bool) -> None:
    structure = classical.design.structure
    if not is_asked:
        return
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
    if not _has_independent_rows(classical):
        raise InputError(f"{given} is not available for this family, whose rows are not separate.")
    if not _takes_correction(classical):
        raise InputError(
            f"{given} cannot go with IntrinsicBayesFactor, whose training samples are independent "
            "rows. Use the default prior."
        )


def _has_independent_rows(classical: Evidence) -> bool:
    """A conditional likelihood, say, is no sum over rows."""
    likelihood = likelihood_of(classical)
    if classical.design.labels:
        return False
    return likelihood is None or (likelihood.has_intercept and not likelihood.compiled.coupling)


def _takes_correction(classical: Evidence) -> bool:
    is_glm = likelihood_of(classical) is not None
    return is_glm or isinstance(classical, SmoothEvidence | IndependentEvidence)


def _is_binary(classical: Evidence) -> bool:
    likelihood = likelihood_of(classical)
    return bool(
        likelihood and likelihood.is_proportion and classical.design.rows().trials.max() == 1
    )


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


def _clustered(reference: Reference) -> Errors:
    design = reference.design
    name, codes = design.structure.cluster, design.cluster_codes
    assert codes is not None
    levels, codes = np.unique(codes, return_inverse=True)
    if len(levels) < LEAST_CLUSTERS:
        raise InputError(
            f"There are too few clusters: {name!r} has {len(levels)}, and robust errors need at "
            f"least {LEAST_CLUSTERS}. Give each its own intercept instead, with always='C({name})'."
        )
    said = (
        f"Errors are robust to dependence within the {len(levels):,} clusters of {name!r}, "
        f"as asked.{_on_width(reference)}"
    )
    return Errors(correct(reference, codes, never_smaller=False), (said,))


def _cured(reference: Reference, cause: Cause) -> Errors:
    why = _reason(reference, cause)
    if not _takes_correction(reference.evidence):
        said = f"Errors are too small, because {why}. This prior has no robust ones: use another."
        return Errors(None, (said,))
    codes = None
    if cause.factor:
        codes = np.unique(large_factors(reference.design)[cause.factor], return_inverse=True)[1]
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
