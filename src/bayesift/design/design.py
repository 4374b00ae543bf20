"""A checked design: its terms, its fitted rows, and the schema that new rows must meet."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Ints
from bayesift.design import storage
from bayesift.design.cells import warn_of_empty_cells
from bayesift.design.columns import variables_of
from bayesift.design.fixed_effects import find_fixed_effects
from bayesift.design.frames import as_frame, categorical, single_precision
from bayesift.design.functions import KNOTS_LEFT_OUT
from bayesift.design.outcome import check_counts
from bayesift.design.phrases import by_column, which_rows
from bayesift.design.reduction import Reduction
from bayesift.design.response_scale import ResponseScale, scale_of
from bayesift.design.rows import Layout, Rows
from bayesift.design.single import restore_decimals
from bayesift.design.table import Table, find_incomplete, read_like, recode, shrink
from bayesift.design.variables import BOOLEAN, Variable
from bayesift.errors import InputError


@dataclass(frozen=True, slots=True)
class Term:
    """What enters or leaves a model as a whole.

    Attributes
    ----------
    name : str
        A column's name, or the term as written.
    columns : range
        Its positions among the candidate columns, or for an `always` term among the base's.
    parents : tuple of str
        The largest terms inside an interaction, and any from `overlaps`. A name that is no
        candidate is always in.
    """

    name: str
    columns: range
    parents: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """A formula applied to a table. It owns a copy of the data that it uses.

    Attributes
    ----------
    formula, missing : str
        As they were given.
    terms, always : tuple of Term
        The estimable candidates in the order written, and the terms of the base.
    base_names, candidate_names : tuple of str
        The names of the columns. The base's begin with "Intercept".
    observations : float
        The number of rows, counting frequencies and trials.
    dropped_rows : dict
        For each column, how many rows its gaps or zeros ruled out. A row may count twice.
    not_estimable, dropped_always : tuple of str
        The candidates, and the `always` terms, that were left with no column.
    copies : dict
        The term that was kept for each that was dropped as its copy.
    notes : tuple of str
        Sentences on all that was dropped.
    reduction : Reduction
        The least-squares summary.
    """

    formula: str
    missing: str
    terms: tuple[Term, ...]
    always: tuple[Term, ...]
    base_names: tuple[str, ...]
    candidate_names: tuple[str, ...]
    observations: float
    dropped_rows: dict[str, int]
    not_estimable: tuple[str, ...]
    dropped_always: tuple[str, ...]
    copies: dict[str, str]
    notes: tuple[str, ...]
    reduction: Reduction
    _table: Table
    _layout: Layout

    @property
    def degrees(self) -> float:
        """The observations that the base model's columns leave."""
        return float(self.observations) - len(self.base_names)

    @property
    def absorbed_columns(self) -> slice:
        """Where the factor in `always` with the most levels is among the base's columns."""
        levels = np.sort(self._layout.base.group_positions)[1:]
        return slice(levels[0], levels[-1] + 1) if len(levels) else slice(0, 0)

    @cached_property
    def fixed_effects(self) -> frozenset[str]:
        """The `always` terms that are a factor of 3 levels or more, or its dummies."""
        return find_fixed_effects(self._layout.base.always, self._table)

    @property
    def fixed_effect_columns(self) -> int:
        """How many of the base's columns belong to the `fixed_effects`."""
        names = self.fixed_effects
        return sum(len(term.columns) for term in self.always if term.name in names)

    @property
    def response_scale(self) -> ResponseScale:
        """How the formula transforms the response."""
        outcome = self._layout.outcome
        return scale_of(None if outcome.binary else outcome.response.expression.tree)

    @property
    def response_name(self) -> str:
        """The response, as written."""
        return self._layout.outcome.response.name

    @property
    def event(self) -> str | None:
        """The label that counts as 1, unless the response is taken as the numbers that it is."""
        classes = self._layout.outcome.classes
        return classes[1] if classes else None

    @property
    def companions(self) -> dict[str, str]:
        """Those of offset, weights, frequencies and trials that were given, each as written."""
        outcome = self._layout.outcome
        return ({"offset": outcome.offset.name} if outcome.offset else {}) | outcome.counts

    @property
    def usual_weight(self) -> float:
        """The weight of the row that a prior on dispersion describes: the mean."""
        if not self._layout.weights_are_relative:
            return 1.0
        rows = self.rows()
        return float(np.average(rows.weights, weights=rows.frequencies))

    @property
    def refuses_exact_fits(self) -> bool:
        """False for a result that was saved by a release which could overlook one."""
        return self._layout.refuses_exact_fits

    @property
    def starts(self) -> Ints:
        """Term j has the candidate columns from `starts[j]` up to `starts[j + 1]`."""
        return self._layout.candidates.starts

    @property
    def revision(self) -> int:
        """As for `Evidence`: 1 where a fix changed some columns' values but not their names."""
        states = (state for variable in self._variables(None) for state in variable.state)
        return int(any(KNOTS_LEFT_OUT in state for state in states))

    def inputs(self, terms: Iterable[int] | None = None) -> dict[str, tuple[str, ...]]:
        """The columns that new rows need for some candidates, each with any levels."""
        labels = self._table.labels
        return {
            name: tuple(labels[name].categories) if name in labels else ()
            for variable in self._variables(terms)
            for name in variable.expression.inputs
        }

    def separate_terms(self) -> set[str]:
        """The terms that can change while all else stays, as nothing else reads their columns."""
        reads = {
            term.name: {name for each in term.variables for name in each.expression.inputs}
            for term in self._layout.base.always.terms + self._layout.candidates.terms
        }
        readers = Counter(name for names in reads.values() for name in names)
        if offset := self._layout.outcome.offset:
            readers.update(offset.expression.inputs)
        return {term for term, names in reads.items() if all(readers[name] == 1 for name in names)}

    def level_codes(self) -> list[Ints]:
        """The fitted rows' level numbers, for each column of labels and each computed factor."""
        names = dict.fromkeys([*self.inputs(), *self._layout.outcome.response.expression.inputs])
        read = [self._table.labels[name].codes for name in names if name in self._table.labels]
        computed = [each for each in self._variables(None) if each.levels and each.expression.tree]
        computed = [each for each in computed if each.coding != BOOLEAN]
        return [*read, *(variable.value(self._table) for variable in computed)]

    def _variables(self, terms: Iterable[int] | None) -> list[Variable]:
        offered = self._layout.candidates.terms
        chosen = offered if terms is None else [offered[j] for j in terms]
        variables = variables_of([*self._layout.base.always.terms, *chosen])
        return [*variables, *filter(None, [self._layout.outcome.offset])]

    def rows(
        self,
        new: Any = None,
        *,
        terms: Iterable[int] | None = None,
        response: bool = False,
        pooled: bool = False,
    ) -> Rows:
        """The fitted rows, or new ones checked against them.

        Parameters
        ----------
        new : table, optional
            New rows. Their weights, frequencies and trials are 1 where those columns are absent.
        terms : iterable of int, optional
            The candidates whose columns will be asked for. By default, all.
        response : bool
            Whether the new rows must have the response, and its trials.
        pooled : bool
            Whether they will be averaged. Only then, or with the response, are frequencies read.
        """
        if new is None:
            return Rows.of(self._table, self._layout)
        frame, outcome = as_frame(new), self._layout.outcome
        variables = self._variables(terms) + [outcome.response] * response
        names = [name for variable in variables for name in variable.expression.inputs]
        reads_frequencies = response or (pooled and len(frame) > 1)
        for option, name in outcome.counts.items():
            needed = response and option == "trials"
            if needed or (name in frame.columns and (reads_frequencies or option != "frequencies")):
                names.append(name)
        table = read_like(frame, list(dict.fromkeys(names)), self._table)
        check_counts(outcome.counts, table, pooled)
        complete, incomplete = find_incomplete(table, np.ones(len(table), dtype=bool))
        if incomplete and self.missing == "raise":
            drop = ", or fit with missing='drop' to get NaN for those rows" * bool(complete.any())
            raise InputError(
                f"The new data has missing values in {which_rows(table.index, ~complete)}: "
                f"{by_column(incomplete)}. Fill them in{drop}."
            )
        table = self._with_fitted_levels(shrink(table, complete))
        if self._layout.restores_decimals and len(table):
            single = single_precision(frame, table.positions)
            restore_decimals(table, single, ((each.expression, each.state) for each in variables))
        # Evaluated now, so that bad input is refused here and not in the middle of a prediction.
        for variable in variables:
            if variable.expression.tree is not None and len(table):
                variable.value(table)
        if response:
            outcome.responses(table)
        if len(table):
            warn_of_empty_cells(self._reduced_terms, variables, self._table, table)
        return Rows(frame.index, complete, table, self._layout)

    @property
    def _reduced_terms(self) -> list[str]:
        """The terms that lost some or all of their columns."""
        terms = self._layout.base.always.terms + self._layout.candidates.terms
        partly = [term.name for term in terms if term.kept is not None]
        return [*partly, *self.not_estimable, *self.dropped_always, *self.copies]

    def _with_fitted_levels(self, table: Table) -> Table:
        labels = {}
        for name, values in table.labels.items():
            levels = list(self._table.labels[name].categories)
            labels[name] = categorical(recode(values, levels, name), levels)
        return replace(table, labels=labels)

    def without_rows(self) -> "Design":
        """The design with no rows, for whoever needs only its names and its reduction."""
        # An empty slice of a MultiIndex or a CategoricalIndex still holds every row's label.
        empty = replace(self._table.take(slice(0)), index=pd.RangeIndex(0))
        return replace(self, _table=empty)

    def to_stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The design as a JSON object and arrays of numbers."""
        arrays: dict[str, NDArray[Any]] = {}
        meta = {
            "formula": self.formula,
            "missing": self.missing,
            "parents": {
                term.name: list(term.parents) for term in self.terms + self.always if term.parents
            },
            "observations": self.observations,
            "dropped_rows": dict(self.dropped_rows),
            "not_estimable": list(self.not_estimable),
            "copies": dict(self.copies),
            "notes": list(self.notes),
            "table": storage.store_table(self._table, arrays),
            "layout": storage.store_layout(self._layout),
        }
        if self.dropped_always:
            meta["dropped_always"] = list(self.dropped_always)
        return meta, arrays | storage.store_reduction(self.reduction)

    @classmethod
    def from_stored(cls, meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> "Design":
        """Undo `to_stored`. Expressions pass the allow-list again, and no code is run."""
        try:
            table = storage.load_table(meta["table"], arrays)
            layout = storage.load_layout(meta["layout"], table)
            storage.check_stored(meta, table, layout)
            return make_design(
                layout,
                {name: tuple(names) for name, names in meta["parents"].items()},
                formula=meta["formula"],
                missing=meta["missing"],
                observations=float(meta["observations"]),
                dropped_rows=dict(meta["dropped_rows"]),
                not_estimable=tuple(meta["not_estimable"]),
                dropped_always=tuple(map(str, meta.get("dropped_always", ()))),
                copies=dict(meta["copies"]),
                notes=tuple(meta["notes"]),
                reduction=storage.load_reduction(arrays, layout),
                _table=table,
            )
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"the stored design is damaged ({error})") from error


def make_design(layout: Layout, parents: Mapping[str, tuple[str, ...]], **fields: Any) -> Design:
    """A design whose terms and column names are read off its layout."""
    terms, always = (
        tuple(
            Term(
                term.name, range(first + span.start, first + span.stop), parents.get(term.name, ())
            )
            for term, span in zip(columns.terms, columns.spans(), strict=True)
        )
        for columns, first in ((layout.candidates, 0), (layout.base.always, 1))
    )
    return Design(
        terms=terms,
        always=always,
        base_names=("Intercept", *layout.base.always.names()),
        candidate_names=tuple(layout.candidates.names()),
        _layout=layout,
        **fields,
    )
