"""The response and the columns that go with it: offset, weights, frequencies and trials."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesift.arrays import Floats
from bayesift.design.frames import label_of
from bayesift.design.phrases import first_row, which_rows
from bayesift.design.plan import Plan
from bayesift.design.table import Table
from bayesift.design.variables import Variable, learn
from bayesift.errors import InputError, hint, listing

_NO_AND_YES = ({"no", "yes"}, {"n", "y"}, {"false", "true"}, {"0", "1"})
_FOR_FRACTIONS = " For each row's precision, use weights=. No option takes survey weights."
_ROUNDING = 2e-7  # of a proportion times its trials, even in single precision


@dataclass(frozen=True, eq=False)
class Outcome:
    """How to read them from a table. `classes` holds the labels for 0 and 1, if there are any."""

    response: Variable
    offset: Variable | None
    counts: dict[str, str]
    binary: bool
    classes: tuple[str, ...]

    def count(self, option: str, table: Table) -> Floats:
        """The weights, frequencies or trials: ones if the table has none."""
        if (name := self.counts.get(option)) in table.positions:
            return np.asarray(table.column(str(name)))
        return np.broadcast_to(1.0, len(table))

    def row_weights(self, table: Table) -> Floats:
        """The weight of each row in a least-squares fit."""
        weights = np.broadcast_to(1.0, len(table))
        for option in self.counts:
            weights = weights * self.count(option, table)
        return weights

    def offsets(self, table: Table, dtype: Any = np.float64) -> Floats:
        """The offset: zeros if there is none."""
        if self.offset is None or not len(table):
            return np.broadcast_to(0.0, len(table))
        return np.asarray(self.offset.value(table, dtype))

    def responses(self, table: Table, dtype: Any = np.float64) -> Floats:
        """The response as numbers, checked if it is binary."""
        if not len(table):
            return np.empty(0)
        values = self.response.value(table, np.float64 if self.binary else dtype)
        name = self.response.name
        if self.response.levels:
            return np.asarray(values == self.response.levels.index(self.classes[1]), dtype=dtype)
        if self.classes:
            other, event = (values == float(label) for label in self.classes)
            if not (other | event).all():
                raise InputError(f"The response {name!r} must be one of {listing(self.classes)}.")
            return np.asarray(event, dtype=dtype)
        if self.binary:
            whole = np.round(values)
            values = np.where(np.isclose(values, whole, rtol=_ROUNDING, atol=0), whole, values)
            self._check_successes(values, table)
        return np.asarray(values)

    def _check_successes(self, values: Floats, table: Table) -> None:
        wrong = (values < 0) | (values > self.count("trials", table)) | (values != np.round(values))
        if wrong.any():
            trials = self.counts.get("trials")
            allowed = f"a whole number of successes from 0 to {trials!r}" if trials else "0 or 1"
            raise InputError(
                f"The response {self.response.name!r} must be {allowed}, but is "
                f"{values[wrong][0]:.10g} in {first_row(table.index, wrong)}."
            )


def check_counts(counts: dict[str, str], table: Table, pooled: bool = False) -> None:
    """Refuse weights, frequencies or trials that cannot be such. Missing values pass.

    Where rows are only `pooled` into an average, a frequency is a share, and need not be whole.
    """
    shares = ("weights", "frequencies") if pooled else ("weights",)
    for option, name in counts.items():
        if name in table.labels:
            raise InputError(f"{option} must be numbers, but column {name!r} holds labels.")
        if name not in table.positions:
            continue
        values = table.column(name)
        if (negative := values < 0).any():
            where = which_rows(table.index, negative)
            raise InputError(f"{option} cannot be negative, but column {name!r} is in {where}.")
        if option not in shares and (fractional := values > np.floor(values)).any():
            advice = _FOR_FRACTIONS * (option == "frequencies")
            raise InputError(
                f"{option} must be whole numbers, but column {name!r} has a fraction in "
                f"{which_rows(table.index, fractional)}.{advice}"
            )


def repeats(counts: dict[str, str], table: Table) -> Floats | None:
    """How many observations each row stands for, unless that is one throughout."""
    columns = [table.column(name) for option, name in counts.items() if option != "weights"]
    return np.prod(columns, axis=0) if columns else None


def read_outcome(plan: Plan, table: Table, binary: bool, event: object) -> Outcome:
    """Check the response and the offset on the fitted rows."""
    counts = repeats(plan.counts, table)
    response = learn(plan.response, table, counts)
    offset = learn(plan.offset, table, counts) if plan.offset else None
    if offset and (offset.levels or offset.basis):
        raise InputError(f"The offset {offset.name!r} must be one column of numbers.")
    grouped = "trials" in plan.counts
    if event is not None and (grouped or not binary):
        raise InputError("event is for a binomial response of two labels, without trials.")
    if response.basis or (response.levels and (grouped or not binary)):
        found = f", but holds the labels {listing(response.levels, 4)}" if response.levels else ""
        advice = " For two labels, pass family='binomial'." if len(response.levels) == 2 else ""
        raise InputError(
            f"The response {response.name!r} must be one column of numbers{found}.{advice}"
        )
    classes = _classes(response, table, event) if binary and not grouped else ()
    outcome = Outcome(response, offset, plan.counts, binary, classes)
    values = outcome.responses(table)
    if binary:
        constant = not values.any() or (values == outcome.count("trials", table)).all()
    else:  # One event in every row still gives rates that differ with the exposure.
        constant = not values.any() or (offset is None and values.min() == values.max())
    if constant:
        raise _constant(response)
    return outcome


def _constant(response: Variable) -> InputError:
    return InputError(
        f"The response {response.name!r} is constant in the rows used, so there is nothing "
        "to explain."
    )


def _classes(response: Variable, table: Table, event: object) -> tuple[str, ...]:
    name, labels = response.name, response.levels
    if not labels:
        labels = tuple(map(label_of, np.unique(response.value(table))))
        if event is None and labels == ("0", "1"):
            return ()
        # Booleans were read as numbers, and a command line gives every option as text.
        event = {"true": 1, "false": 0}.get(str(event).casefold(), event)
        event = next((label for label in labels if str(float(label)) == str(event)), event)
    if len(labels) == 1:
        raise _constant(response)
    if len(labels) > 2:
        raise InputError(
            f"The response {name!r} has {len(labels):,} different values ({listing(labels, 4)}), "
            "but a binomial one has two. For counts of successes, name the totals with trials=."
        )
    if event is None:
        if {label.casefold() for label in labels} in _NO_AND_YES:
            return tuple(sorted(labels, key=str.casefold))
        raise InputError(
            f"The response {name!r} has the values {listing(labels)}. "
            "Say which one counts as 1 with event=."
        )
    if (chosen := label_of(event)) not in labels:
        raise InputError(f"event {chosen!r} is not a value of {name!r}. {hint(chosen, labels)}")
    return labels if chosen == labels[1] else labels[::-1]
