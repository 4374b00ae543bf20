"""Saved results. docs/saving.md states the format, which every later release must go on reading."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from bayesift.archive import Arrays, FilePath, Format
from bayesift.codec import from_arrays, to_arrays
from bayesift.design import Design
from bayesift.errors import InputError, check_number
from bayesift.evidence.robust.choice import Errors
from bayesift.evidence.robust.correction import Correction
from bayesift.files.conventions import Conventions
from bayesift.files.outcomes import load_outcome, store_outcome
from bayesift.files.settings import UnknownSettingError, load_settings, store_settings
from bayesift.migrations import upgrade_result
from bayesift.posterior import Fit
from bayesift.priors.base import Dimensions
from bayesift.problem import Problem
from bayesift.tally import Outcome
from bayesift.version import __version__

FORMAT = Format("result", version=2)


def save(post: Fit, path: FilePath, conventions: Conventions | None = None) -> None:
    """Write a result: all of it, or nothing."""
    problem = post._problem
    design, dimensions = problem.design, problem.evidence.dimensions
    meta: dict[str, Any] = {
        "release": __version__,
        "settings": store_settings(problem.settings),
        "absorbed": {
            "observations": float(design.observations - dimensions.observations),
            "columns": len(design.base_names) - dimensions.base,
        },
        "tuned": None if problem.tuned is None else float(problem.tuned),
        "error_remarks": list(problem.errors.remarks),
    }
    if conventions is not None:
        meta["conventions"] = asdict(conventions)
    arrays: Arrays = (
        to_arrays(problem.errors.correction, "robust/") if problem.errors.correction else {}
    )
    parts = {"design": design.to_stored(), "outcome": store_outcome(post._outcome)}
    for part, (own_meta, own_arrays) in parts.items():
        meta[part] = own_meta
        arrays |= {f"{part}/{name}": array for name, array in own_arrays.items()}
    FORMAT.write(path, meta, arrays)


def read_result(path: FilePath) -> tuple[Problem, Outcome, Conventions]:
    """Read a result, and the conventions of the file that the command fitted it to."""
    contents, shown = FORMAT.read(path), repr(os.fspath(path))
    try:
        contents = upgrade_result(contents)
        conventions = Conventions.from_stored(contents.meta.get("conventions", {}))
        return *_assemble(contents.meta, contents.arrays), conventions
    except UnknownSettingError as error:
        raise InputError(
            f"{shown} uses {error}, which this bayesift does not have. Upgrade bayesift."
        ) from error
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(
            f"{shown} is damaged: {cause}. Use another copy, or fit and save it again."
        ) from error


def _assemble(meta: Mapping[str, Any], arrays: Arrays) -> tuple[Problem, Outcome]:
    settings = load_settings(meta["settings"])
    design = Design.from_stored(meta["design"], _part(arrays, "design"), settings.family.reader)
    design, absorbed = settings.family.lay_out(design), meta["absorbed"]
    dimensions = Dimensions(
        design.observations - absorbed["observations"],
        len(design.base_names) - absorbed["columns"],
        len(design.candidate_names),
    )
    robust = _part(arrays, "robust")
    correction = from_arrays(Correction, robust) if robust else None
    errors = Errors(correction, tuple(map(str, meta["error_remarks"])))
    problem = Problem.of(design, settings, dimensions).with_errors(errors)
    if problem.tuned is not None:
        check_number("its tuned value", meta["tuned"])
        problem = problem.tuned_to(meta["tuned"])
    return problem, load_outcome(meta["outcome"], _part(arrays, "outcome"), problem)


def _part(arrays: Arrays, part: str) -> Arrays:
    prefix = f"{part}/"
    return {
        name.removeprefix(prefix): each for name, each in arrays.items() if name.startswith(prefix)
    }
