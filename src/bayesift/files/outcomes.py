"""A method's outcome as JSON and arrays, and back.

Kernels do not check their indices, so all that is loaded is checked against the problem here.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesift.archive import Arrays
from bayesift.codec import to_arrays
from bayesift.errors import check_choice
from bayesift.model_list import ModelList
from bayesift.model_space import ModelSpace
from bayesift.problem import Problem
from bayesift.tally import Adjustment, Outcome, Tally, Weighted

_ROUNDING = 1e-6


def store_outcome(outcome: Outcome) -> tuple[dict[str, Any], Arrays]:
    """The outcome as a JSON object and arrays of numbers."""
    meta = {
        "exactness": outcome.exactness,
        "account": outcome.account,
        "converged": bool(outcome.converged),
        "has_final_moments": outcome.has_final_moments,
        "diagnostics": list(outcome.diagnostics),
    }
    arrays = outcome.tally.to_arrays() | {"inclusion_error": outcome.inclusion_error}
    for position, values in enumerate(outcome.diagnostics.values()):
        arrays[f"diagnostic_{position}"] = np.asarray(values)
    return meta, arrays | to_arrays(outcome.adjustment, "adjustment.")


def load_outcome(meta: Mapping[str, Any], arrays: Arrays, problem: Problem) -> Outcome:
    """Undo `store_outcome`. Raise ValueError if it cannot be an outcome of the problem."""
    check_choice("exactness", meta["exactness"], ("exact", "certified", "sampled"))
    names, account, converged = meta["diagnostics"], meta["account"], meta["converged"]
    _expect(isinstance(account, str) and isinstance(converged, bool), "account")
    diagnostics = {name: arrays[f"diagnostic_{position}"] for position, name in enumerate(names)}
    error = _floats(arrays, "inclusion_error", len(problem.design.terms))
    tally = _load_tally(arrays, problem)
    is_final = bool(meta["has_final_moments"])
    rest = diagnostics, is_final, _load_adjustment(arrays, problem)
    return Outcome(tally, meta["exactness"], error, account, converged, *rest)


def _load_adjustment(arrays: Arrays, problem: Problem) -> Adjustment | None:
    if problem.design.treatment is None:
        return None
    terms = len(problem.design.terms)
    shares = (_floats(arrays, f"adjustment.{name}", terms) for name in ("outcome", "treatment"))
    members = _members(arrays["adjustment.unions.models.members"], terms)
    logs = _floats(arrays, "adjustment.unions.log_weights", len(members))
    _expect(np.isclose(np.exp(logs.clip(max=1)).sum(), 1), "controls' weights")
    return Adjustment(next(shares), next(shares), Weighted(ModelList(members), logs))


def _load_tally(arrays: Arrays, problem: Problem) -> Tally:
    design = problem.design
    terms, columns = len(design.terms), len(design.base_names) + len(design.candidate_names)
    shapes = {
        "log_mass": (),
        "inclusion": (terms,),
        "sizes": (terms + 1,),
        "mean": (columns,),
        "variance": (columns,),
    }
    checked: Arrays = {name: _floats(arrays, name, *shape) for name, shape in shapes.items()}
    for name in ("top", "sample"):
        members = checked[f"{name}_models"] = _members(arrays[f"{name}_models"], terms)
        checked[f"{name}_log_weights"] = _floats(arrays, f"{name}_log_weights", len(members))
    tally = Tally.from_arrays(checked)
    _expect(np.isfinite(tally.log_mass) and np.isfinite(tally.moments.mean).all(), "averages")
    for shares in (tally.inclusion, tally.sizes):
        _expect(((shares > -_ROUNDING) & (shares < 1 + _ROUNDING)).all(), "probabilities")
    for weighted in (tally.top, tally.sample):
        _check_models(weighted, problem.space)
    return tally


def _floats(arrays: Arrays, name: str, *shape: int) -> NDArray[np.float64]:
    _expect(arrays[name].shape == shape and arrays[name].dtype.kind == "f", f"{name} array")
    return np.asarray(arrays[name], dtype=np.float64)


def _members(members: NDArray[Any], terms: int) -> NDArray[np.int32]:
    _expect(members.ndim == 2 and members.dtype.kind == "i", "models")
    _expect(((members >= -1) & (members < terms)).all(), "models")
    before, after = members[:, :-1], members[:, 1:]
    _expect(((after == -1) | ((before >= 0) & (before < after))).all(), "models")
    return np.ascontiguousarray(members, dtype=np.int32)


def _check_models(weighted: Weighted, space: ModelSpace) -> None:
    possible = weighted.log_weights > -np.inf
    _expect(possible.any() and (weighted.log_weights < np.inf).all(), "models' weights")
    _expect(np.isfinite(space.log_prior(weighted.models[possible])).all(), "models")


def _expect(holds: bool | np.bool_, part: str) -> None:
    if not holds:
        raise ValueError(f"its {part} cannot belong to its design")
