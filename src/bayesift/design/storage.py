"""The parts of a design as JSON and arrays of numbers, and back.

Users' saved results hold this layout. A key may be added only with a default for files without it.
"""

import math
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayesift.archive import Arrays
from bayesift.design.base import Base
from bayesift.design.columns import CodedTerm, Columns, variables_of
from bayesift.design.expressions import column_expression, parse_expression
from bayesift.design.frames import categorical
from bayesift.design.functions import CODINGS
from bayesift.design.limits import MAX_BASIS
from bayesift.design.outcome import Outcome, check_counts, repeats
from bayesift.design.reduction import Reduction
from bayesift.design.row_labels import load_index, store_index
from bayesift.design.rows import Layout
from bayesift.design.table import Table, find_incomplete
from bayesift.design.variables import BOOLEAN, Variable

Stored = Mapping[str, NDArray[Any]]

_DENSE_FIELDS = ("factor", "scale", "tolerance", "base_fit", "dense_root")
_SPARSE_PARTS = ("data", "indices", "indptr")


def store_table(table: Table, arrays: Arrays) -> dict[str, Any]:
    """Describe a table, and add its values to `arrays`."""
    arrays["numbers"] = table.numbers
    for position, labels in enumerate(table.labels.values()):
        arrays[f"codes_{position}"] = labels.codes
    levels = [[name, list(labels.categories)] for name, labels in table.labels.items()]
    index = store_index(table.index, arrays, "index")
    return {"numeric": list(table.positions), "levels": levels, "index": index}


def load_table(meta: Mapping[str, Any], arrays: Stored) -> Table:
    """Undo `store_table`."""
    numbers = np.asfortranarray(_floats(arrays["numbers"]))
    labels = {
        name: categorical(arrays[f"codes_{position}"], levels)
        for position, (name, levels) in enumerate(meta["levels"])
    }
    index = load_index(meta["index"], arrays, "index")
    lengths = {len(index), len(numbers), *map(len, labels.values())}
    _expect(numbers.shape[1:] == (len(meta["numeric"]),) and len(lengths) == 1, "table")
    table = Table(index, numbers, {name: j for j, name in enumerate(meta["numeric"])}, labels)
    complete, _ = find_incomplete(table, np.ones(len(table), dtype=bool))
    levels = [level for each in labels.values() for level in each.categories]
    _expect(complete.all() and _are_text([*table.positions, *labels, *levels]), "table")
    return table


def store_layout(layout: Layout) -> dict[str, Any]:
    """Describe the response and the terms. A plain column is just its name."""
    outcome, base = layout.outcome, layout.base
    terms = [term for term in base.always.terms + layout.candidates.terms if not term.is_plain]
    numbers = {variable: number for number, variable in enumerate(variables_of(terms))}
    return {
        "variables": [_store_variable(variable) for variable in numbers],
        "always": [_store_term(term, numbers) for term in base.always.terms],
        "candidates": [_store_term(term, numbers) for term in layout.candidates.terms],
        "absorbed": base.absorbed and base.absorbed.name,
        "response": _store_variable(outcome.response),
        "offset": outcome.offset and _store_variable(outcome.offset),
        "counts": dict(outcome.counts),
        "binary": outcome.binary,
        "classes": list(outcome.classes),
        "restores_decimals": layout.restores_decimals,
        "weights_are_relative": layout.weights_are_relative,
        "refuses_exact_fits": layout.refuses_exact_fits,
    }


def load_layout(meta: Mapping[str, Any], table: Table) -> Layout:
    """Undo `store_layout`."""
    columns = {*table.positions, *table.labels}
    variables = [_load_variable(each, columns) for each in meta["variables"]]
    always, candidates = (
        Columns(tuple(_load_term(each, variables, table) for each in meta[part]))
        for part in ("always", "candidates")
    )
    absorbed = next((term for term in always.terms if term.name == meta["absorbed"]), None)
    outcome = Outcome(
        _load_variable(meta["response"], columns),
        None if meta["offset"] is None else _load_variable(meta["offset"], columns),
        dict(meta["counts"]),
        bool(meta["binary"]),
        tuple(meta["classes"]),
    )
    return Layout(
        outcome,
        Base(always, absorbed),
        candidates,
        bool(meta.get("restores_decimals")),
        bool(meta.get("weights_are_relative")),
        bool(meta.get("refuses_exact_fits")),
    )


def check_stored(meta: Mapping[str, Any], table: Table, layout: Layout) -> None:
    """Refuse parts that are each in good form, but are not those of one design."""
    outcome, terms = layout.outcome, layout.base.always.terms + layout.candidates.terms
    words = [meta["formula"], *meta["notes"], *meta["not_estimable"], *meta["copies"].values()]
    words += [*outcome.classes, *(term.name for term in terms)]
    _expect(_are_text(words) and meta["missing"] in ("raise", "drop"), "description")
    _expect(len({term.name for term in terms}) == len(terms), "terms")
    check_counts(outcome.counts, table)
    counts = repeats(outcome.counts, table)
    observations = len(table) if counts is None else counts.sum()
    _expect(math.isclose(meta["observations"], observations) and len(outcome.classes) < 3, "rows")
    _expect(observations > len(layout.base) and len(layout.candidates) > 0, "rows")
    outcome.responses(table)
    computed = variables_of(term for term in terms if not term.is_plain)
    for variable in [*computed, *filter(None, [outcome.offset])]:
        _check_variable(variable, table)


def _check_variable(variable: Variable, table: Table) -> None:
    """Without its state it would learn knots or centres afresh from each batch of new rows."""
    learnt = len(variable.state)
    values = variable.value(table if variable.levels else table.take(slice(8)))
    shape = (variable.basis,) if variable.basis else ()
    _expect(values.shape[1:] == shape and len(variable.state) == learnt, "variables")


def _store_variable(variable: Variable) -> dict[str, Any]:
    return {
        "name": variable.name,
        "computed": variable.expression.tree is not None,
        "inputs": list(variable.expression.inputs),
        "state": deepcopy(variable.state),
        "basis": variable.basis,
        "levels": list(variable.levels),
        "coding": variable.coding,
        "reference": variable.reference,
    }


def _load_variable(meta: Mapping[str, Any], columns: set[str]) -> Variable:
    name, inputs = meta["name"], meta["inputs"]
    expression = parse_expression(name, inputs) if meta["computed"] else column_expression(name)
    _expect(columns.issuperset(expression.inputs), "variables")
    state, levels = deepcopy(meta["state"]), tuple(meta["levels"])
    basis, coding, reference = meta["basis"], meta["coding"], meta["reference"]
    _expect(_are_below([basis], 2 * MAX_BASIS + 2), "variables")
    _expect(coding in (BOOLEAN, *CODINGS.values()), "variables")
    _expect(_are_text(levels) and len({*levels}) == len(levels), "levels")
    _expect(_are_below([reference], len(levels) or 1), "levels")
    return Variable(expression, state, basis, levels, coding, reference)


def _store_term(term: CodedTerm, numbers: dict[Variable, int]) -> str | dict[str, Any]:
    if term.is_plain:
        return term.name
    return {
        "name": term.name,
        "variables": [numbers[variable] for variable in term.variables],
        "full": list(term.full),
        "kept": term.kept and list(term.kept),
    }


def _load_term(meta: str | Mapping[str, Any], variables: list[Variable], table: Table) -> CodedTerm:
    if isinstance(meta, str):
        _expect(meta in table.positions, "terms")
        return CodedTerm(meta, (Variable(column_expression(meta), []),), (False,))
    numbers, kept = meta["variables"], meta["kept"]
    _expect(_are_below(numbers, len(variables)) and 0 < len(numbers) == len(meta["full"]), "terms")
    own, full = tuple(variables[number] for number in numbers), tuple(map(bool, meta["full"]))
    term = CodedTerm(meta["name"], own, full, None if kept is None else tuple(kept))
    _expect(_are_below(term.kept or (), math.prod(term.shape)), "terms")
    return term


def store_reduction(reduction: Reduction) -> Arrays:
    """The reduction's arrays."""
    arrays = {name: getattr(reduction, name) for name in _DENSE_FIELDS}
    return arrays | {f"group_{part}": getattr(reduction.group_root, part) for part in _SPARSE_PARTS}


def load_reduction(arrays: Stored, layout: Layout) -> Reduction:
    """Undo `store_reduction`."""
    width, base = sum(term.width for term in layout.candidates.terms) + 1, layout.base
    fields = {name: _floats(arrays[name]) for name in _DENSE_FIELDS}
    fields["factor"] = np.asfortranarray(fields["factor"])
    expected = [(len(fields["factor"]), width), (width,), (width,), (len(base), width)]
    expected.append((len(base), len(base.dense)))
    _expect([array.shape for array in fields.values()] == expected, "reduction")
    _expect(all(np.isfinite(array).all() for array in fields.values()), "reduction")
    _expect(len(fields["factor"]) > 0 and (fields["scale"] > 0).all(), "reduction")
    values, indices, starts = (arrays[f"group_{part}"] for part in _SPARSE_PARTS)
    _expect(indices.dtype.kind == starts.dtype.kind == "i", "reduction")
    shape = len(base), len(base.group_positions)
    root = sparse.csr_array((_floats(values), indices, starts), shape)
    root.check_format()
    return Reduction(group_root=root, **fields)


def _floats(array: NDArray[Any]) -> NDArray[np.float64]:
    _expect(array.dtype.kind == "f", "arrays")
    return array.astype(np.float64, copy=False)


def _are_text(values: Iterable[object]) -> bool:
    return all(isinstance(value, str) for value in values)


def _are_below(numbers: Iterable[object], limit: int) -> bool:
    return all(isinstance(number, int) and 0 <= number < limit for number in numbers)


def _expect(holds: bool | np.bool_, part: str) -> None:
    if not holds:
        raise ValueError(f"the sizes or names in its {part} do not agree")
