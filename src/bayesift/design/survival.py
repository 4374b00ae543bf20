"""The response `Surv(time, status)`, and which rows are at risk together."""

import re
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.design.forms import arguments_of
from bayesift.design.frames import label_of
from bayesift.design.phrases import first_row
from bayesift.design.responses import BinaryResponse, Response
from bayesift.design.table import DataTable
from bayesift.design.variables import Variable
from bayesift.errors import InputError, listing

_KEYWORD = re.compile(r"\s*(\w+)\s*=(?!=)(.*)", re.DOTALL)
_PLACES = {"time": 0, "time2": 1, "event": 2}  # R's names for the arguments
_USAGE = "Write Surv(time, status) ~ terms, or for late entry Surv(start, stop, status) ~ terms."
_TIED = 1e-10  # Times that differ by a smaller share are one time, rounded in two ways.


class SurvivalResponse(Response):
    """Its values are the start of each row's time at risk, its end, and 1 if an event ended it."""

    is_numeric = False
    has_intercept = False

    @staticmethod
    def split(text: str) -> list[str]:
        if (arguments := arguments_of(text, "Surv")) is None:
            raise InputError(f"Cox regression cannot take the response {text.strip()!r}. {_USAGE}")
        named = {found[1]: found[2] for each in arguments if (found := _KEYWORD.fullmatch(each))}
        parts = [each for each in arguments if not _KEYWORD.fullmatch(each)]
        if named.keys() - _PLACES or len(arguments) > 3 or not all(map(str.strip, arguments)):
            raise InputError(f"Cannot use {text.strip()!r}. {_USAGE}")
        for name in sorted(named, key=_PLACES.__getitem__):
            parts.insert(_PLACES[name], named[name])
        return parts

    @property
    def name(self) -> str:
        return f"Surv({super().name})"

    @property
    def status(self) -> Variable | None:
        """Without one, every time is an event's."""
        return self.variables[-1] if self.variables[1:] else None

    @property
    def _times(self) -> tuple[Variable, ...]:
        return self.variables[:-1] or self.variables

    def learn(self, table: DataTable, event: object, predictors: list[str]) -> Self:
        for time in (each for each in self._times if each.levels or each.basis):
            found = f", but holds {listing(time.levels, 3)}" if time.levels else ""
            raise InputError(
                f"The time {time.name!r} must be one column of numbers{found}. For dates, give "
                "the days since each row's start."
            )
        if self.status is None and event is not None:
            raise InputError(f"event names a value of the status, and {self.name} has none.")
        classes = () if self.status is None else _classes(self.status, table, event)
        learnt = replace(self, classes=classes)
        if not learnt.values(table)[:, 2].any():
            raise InputError(
                f"There are no events: every row of {self.name} is censored. A status is 1 or "
                "true for an event, or with the codes 1 and 2 it is 2."
            )
        return learnt

    def values(self, table: DataTable, dtype: Any = np.float64) -> Floats:
        times = [np.asarray(each.value(table, dtype)) for each in self._times]
        for variable, time in zip(self._times, times, strict=True):
            if (wrong := time < 0).any():
                raise InputError(
                    f"A time cannot be negative, but {variable.name!r} is {time[wrong][0]:.10g} in "
                    f"{first_row(table.index, wrong)}."
                )
        start, stop = times if times[1:] else (np.full(len(table), -1.0), times[0])
        if (wrong := start >= stop * (1 - _TIED)).any():
            raise InputError(
                f"In {self.name} the stop must come after the start, but it does not in "
                f"{first_row(table.index, wrong)}. Correct such rows, or leave them out."
            )
        if self.status is None:
            return np.column_stack([start, stop, np.ones(len(table))])
        status = BinaryResponse((self.status,), classes=self.classes).values(table, dtype)
        return np.column_stack([start, stop, status])

    def blocks(self, table: DataTable, strata: Ints) -> Ints:
        return FollowUp.of(self.values(table), strata).blocks


def _classes(status: Variable, table: DataTable, event: object) -> tuple[str, ...]:
    """The codes for censoring and for the event. Numbers are read as R reads them."""
    labels = status.levels or tuple(map(label_of, np.unique(status.value(table))))
    if len(labels) > 2:
        code = repr(labels[-1]) if status.levels else labels[-1]
        raise InputError(
            f"The status {status.name!r} has {len(labels):,} codes ({listing(labels, 4)}), where "
            "Surv() takes two: censored or an event. Say which is the event with a condition, as "
            f"in Surv(time, {status.name} == {code}). All other rows then count as censored."
        )
    if not status.levels and event is None:
        for codes in (("0", "1"), ("1", "2")):
            if {*labels} <= {*codes}:
                return codes
    return BinaryResponse((status,)).learn(table, event, []).classes


class FollowUp(NamedTuple):
    """Event times are numbered stratum by stratum, and in each from the latest to the earliest.

    A row is at risk at those from `first` up to `end`. An event's own time is its row's first.
    """

    first: Ints
    end: Ints
    times: Floats  # by event time, as is the next
    strata: Ints

    @classmethod
    def of(cls, values: Floats, strata: Ints) -> Self:
        """From the values of a `SurvivalResponse`."""
        distinct, places = np.unique(values[:, :2], return_inverse=True)
        is_new = np.append(True, np.diff(distinct) > _TIED * distinct[1:])
        distinct, ranks = distinct[is_new][::-1], is_new.sum() - is_new.cumsum()
        start, stop = strata * len(distinct) + ranks[places.reshape(-1, 2)].T
        events = np.unique(stop[values[:, 2] > 0])
        own_strata, own_ranks = np.divmod(events, len(distinct))
        return cls(
            events.searchsorted(stop), events.searchsorted(start), distinct[own_ranks], own_strata
        )

    @property
    def time_blocks(self) -> Ints:
        """By event time: a new block starts wherever no row stays at risk."""
        reach = np.zeros(len(self.times) + 1, np.int64)
        np.maximum.at(reach, self.first, self.end)
        is_new = np.append(0, np.maximum.accumulate(reach))[:-2] <= np.arange(len(self.times))
        return np.asarray(is_new.cumsum() - 1)

    @property
    def blocks(self) -> Ints:
        """By row: as for `Response.blocks`."""
        return np.where(self.first < self.end, np.append(self.time_blocks, -1)[self.first], -1)
