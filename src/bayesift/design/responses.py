"""Readers of the response and the columns that go with it: offset, weights, frequencies, trials."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.design.frames import label_of
from bayesift.design.leaks import refuse_leaks
from bayesift.design.phrases import first_row, which_rows
from bayesift.design.table import DataTable
from bayesift.design.variables import Variable
from bayesift.errors import InputError, hint, listing

_NO_AND_YES = ({"no", "yes"}, {"n", "y"}, {"false", "true"}, {"0", "1"})
_FOR_FRACTIONS = " For each row's precision, use weights=. No option takes survey weights."
_ROUNDING = 2e-7  # of a proportion times its trials, even in single precision


@dataclass(frozen=True, eq=False)
class Response:
    """A column of numbers. Another kind overrides `learn` and `values`, and perhaps `split`."""

    variables: tuple[Variable, ...]
    offset: Variable | None = None
    counts: dict[str, str] = field(default_factory=dict)  # the column for each option given
    classes: tuple[str, ...] = ()  # the labels that stand for 0, 1, …; all that `learn` may keep

    is_numeric: ClassVar[bool] = True  # If not, its values are codes, which the base may fit.
    has_intercept: ClassVar[bool] = True  # If not, rows are only compared with each other.

    @staticmethod
    def split(text: str) -> list[str]:
        """The expression of each variable on a formula's left-hand side."""
        return [text]

    @property
    def name(self) -> str:
        """As written."""
        return ", ".join(variable.name for variable in self.variables)

    def learn(self, table: DataTable, event: object, predictors: list[str]) -> Self:
        """Check the fitted rows, of which the terms read `predictors`, and find the `classes`."""
        self._check_kind(event, takes_labels=False)
        values = self.values(table)
        # One event in every row still gives rates that differ with the exposure.
        if not values.any() or (self.offset is None and values.min() == values.max()):
            self._refuse_constant()
        return self

    def values(self, table: DataTable, dtype: Any = np.float64) -> Floats:
        """A checked number for each row, or several, of which the reduction takes the last."""
        return np.asarray(self.variables[0].value(table, dtype))

    def blocks(self, table: DataTable, strata: Ints) -> Ints:
        """Number the sets of rows that a partial likelihood compares. Other rows get -1."""
        return strata

    def count(self, option: str, table: DataTable) -> Floats:
        """The weights, frequencies or trials: ones if the table has none."""
        name = self.counts.get(option)
        return table.column(name) if name in table.positions else np.broadcast_to(1.0, len(table))

    def offsets(self, table: DataTable, dtype: Any = np.float64) -> Floats:
        """The offset: zeros if there is none."""
        if self.offset is None or not len(table):
            return np.broadcast_to(0.0, len(table))
        return np.asarray(self.offset.value(table, dtype))

    def _check_kind(self, event: object, takes_labels: bool) -> None:
        if event is not None and not takes_labels:
            raise InputError("event is for a binomial response of two labels, without trials.")
        if ((levels := self.variables[0].levels) and not takes_labels) or self.variables[0].basis:
            found = f", but holds the labels {listing(levels, 4)}" if levels else ""
            advice = " For two labels, pass family='binomial'." * (len(levels) == 2)
            advice += " Pass family='ordinal' or 'multinomial'." * (len(levels) > 2)
            raise InputError(
                f"The response {self.name!r} must be one column of numbers{found}.{advice}"
            )

    def _refuse_constant(self) -> NoReturn:
        raise InputError(
            f"The response {self.name!r} is constant in the rows used, so there is nothing "
            "to explain."
        )


class BinaryResponse(Response):
    """One of two classes, or a number of successes out of `trials`."""

    is_numeric = False

    def learn(self, table: DataTable, event: object, predictors: list[str]) -> Self:
        total = self.counts.get("trials")
        self._check_kind(event, takes_labels=total is None)
        if total is None:
            return replace(self, classes=self._classes(table, event))
        successes, trials = self.values(table), table.column(total)
        if not successes.any() or (successes == trials).all():
            self._refuse_constant()
        numeric = [name for name in predictors if name in table.positions and name != total]
        refuse_leaks(table, numeric, successes, trials - successes)
        return self

    def values(self, table: DataTable, dtype: Any = np.float64) -> Floats:
        values, levels = super().values(table), self.variables[0].levels
        if self.classes:
            other, event = map(levels.index if levels else float, self.classes)
            if not np.isin(values, (other, event)).all():
                allowed = listing(self.classes)
                raise InputError(f"The response {self.name!r} must be one of {allowed}.")
            return np.asarray(values == event, dtype=dtype)
        whole = np.round(values)
        wrong = (whole < 0) | (whole > self.count("trials", table))
        if (wrong := wrong | ~np.isclose(values, whole, rtol=_ROUNDING, atol=0)).any():
            trials = self.counts.get("trials")
            allowed = f"a whole number of successes from 0 to {trials!r}" if trials else "0 or 1"
            raise InputError(
                f"The response {self.name!r} must be {allowed}, but is "
                f"{values[wrong][0]:.10g} in {first_row(table.index, wrong)}."
            )
        return whole

    def blocks(self, table: DataTable, strata: Ints) -> Ints:
        repeats = self.count("frequencies", table)
        cases, counts = repeats * self.values(table), repeats * self.count("trials", table)
        if (blocks := informative_sets(strata, cases, counts)).max() < 0:
            raise InputError(
                f"No stratum has both outcomes of {self.name!r}, so there is nothing to compare "
                "within strata. For groups that each have one outcome, use cluster=."
            )
        return blocks

    def _classes(self, table: DataTable, event: object) -> tuple[str, ...]:
        name, labels = self.name, self.variables[0].levels
        if not labels:
            labels = tuple(map(label_of, np.unique(super().values(table))))
            if event is None and labels == ("0", "1"):
                return ()
            # Booleans were read as numbers, and a command line gives every option as text.
            event = {"true": 1, "false": 0}.get(str(event).casefold(), event)
            event = next((label for label in labels if str(float(label)) == str(event)), event)
        if len(labels) == 1:
            self._refuse_constant()
        if len(labels) > 2:
            raise InputError(
                f"The response {name!r} has {len(labels):,} different values "
                f"({listing(labels, 4)}), but a binomial one has two. For counts of successes, "
                "name the totals with trials=."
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


def informative_sets(strata: Ints, cases: Floats, counts: Floats) -> Ints:
    """Number the strata that have both outcomes. Rows of the others get -1."""
    is_mixed = (np.bincount(strata, cases) > 0) & (np.bincount(strata, counts - cases) > 0)
    return np.where(is_mixed, is_mixed.cumsum() - 1, -1)[strata]


def check_counts(counts: Mapping[str, str], table: DataTable, pooled: bool = False) -> None:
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


def repeats(counts: Mapping[str, str], table: DataTable) -> Floats | None:
    """How many observations each row stands for, unless that is one throughout."""
    columns = [table.column(name) for option, name in counts.items() if option != "weights"]
    return np.prod(columns, axis=0) if columns else None


def count_observations(counts: Mapping[str, str], table: DataTable) -> float:
    """The number of rows, counting frequencies and trials."""
    return float(len(table) if (each := repeats(counts, table)) is None else each.sum())
