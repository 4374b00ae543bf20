"""Saved results. docs/saving.md states the format, which every later release must go on reading."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from bayesift.archive import Arrays, FilePath, Format
from bayesift.codec import from_arrays, to_arrays
from bayesift.design import Design
from bayesift.design.completed import completed_designs
from bayesift.errors import InputError, check_number
from bayesift.evidence.robust.choice import Errors
from bayesift.evidence.robust.correction import Correction
from bayesift.evidence.robust.tempering import Tempering
from bayesift.files.conventions import Conventions
from bayesift.files.outcomes import load_outcome, store_outcome
from bayesift.files.settings import UnknownSettingError, load_settings, store_settings
from bayesift.imputation.pooling import pooled_problem
from bayesift.migrations import upgrade_outcome, upgrade_result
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
        **_own_choices(problem),
    }
    if problem.tables:
        pairs = zip(problem.tables, problem.evidence.parts, strict=True)
        meta["tables"] = [_own_choices(table) | {"log_weight": log} for table, (log, _) in pairs]
    if conventions is not None:
        meta["conventions"] = asdict(conventions)
    arrays: Arrays = {}
    for number, each in enumerate(problem.tables or [problem]):
        correction = each.errors.correction
        correction = correction.storable() if isinstance(correction, Correction) else correction
        arrays |= to_arrays(correction, f"robust{number or ''}/")
    parts = {"design": design.to_stored(), "outcome": store_outcome(post._outcome)}
    for part, (own_meta, own_arrays) in parts.items():
        meta[part] = own_meta
        arrays |= {f"{part}/{name}": array for name, array in own_arrays.items()}
    FORMAT.write(path, meta, arrays)


def _own_choices(problem: Problem) -> dict[str, Any]:
    """What a fit settles for itself, and so for each completed table anew."""
    tuned = None if problem.tuned is None else float(problem.tuned)
    return {"tuned": tuned, "error_remarks": list(problem.errors.remarks)}


def read_result(path: FilePath) -> tuple[Problem, Outcome, Conventions]:
    """Read a result, and the conventions of the file that the command fitted it to."""
    contents, shown = FORMAT.read(path), repr(os.fspath(path))
    try:
        version, contents = contents.version, upgrade_result(contents)
        conventions = Conventions.from_stored(contents.meta.get("conventions", {}))
        problem, outcome = _assemble(contents.meta, contents.arrays)
        return problem, upgrade_outcome(version, problem, outcome), conventions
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
    problem = Problem.of(design, settings, dimensions)
    if design.gaps is None:
        problem = _as_chosen(problem, meta, _part(arrays, "robust"))
    else:
        designs = completed_designs(design.plain, design.gaps)
        tables = [
            _as_chosen(problem.on(each), own, _part(arrays, f"robust{number or ''}"))
            for number, (each, own) in enumerate(zip(designs, meta["tables"], strict=True))
        ]
        logs = np.array([float(own["log_weight"]) for own in meta["tables"]])
        problem = pooled_problem(design, tables, logs, tuple(map(str, meta["error_remarks"])))
    return problem, load_outcome(meta["outcome"], _part(arrays, "outcome"), problem)


def _as_chosen(problem: Problem, meta: Mapping[str, Any], robust: Arrays) -> Problem:
    kind: type[Correction | Tempering] = Correction if "factor" in robust else Tempering
    correction = from_arrays(kind, robust) if robust else None
    if isinstance(correction, Correction):
        correction = correction.restored(problem.evidence)
    errors = Errors(correction, tuple(map(str, meta["error_remarks"])))
    problem = problem.with_errors(errors)
    if problem.tuned is not None:
        check_number("its tuned value", meta["tuned"])
        problem = problem.tuned_to(meta["tuned"])
    return problem


def _part(arrays: Arrays, part: str) -> Arrays:
    prefix = f"{part}/"
    return {
        name.removeprefix(prefix): each for name, each in arrays.items() if name.startswith(prefix)
    }
