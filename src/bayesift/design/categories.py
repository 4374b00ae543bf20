"""Readers of a response that is one of several labels, with or without an order."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesift.arrays import Floats
from bayesift.design.evaluation import evaluate
from bayesift.design.frames import as_labels, label_of
from bayesift.design.limits import MAX_LABELS, check_limit
from bayesift.design.phrases import first_row
from bayesift.design.responses import Response, count_observations
from bayesift.design.table import DataTable, recode
from bayesift.errors import InputError, listing


class LabelResponse(Response):
    """Labels or whole numbers. Its values are their positions among the `classes`."""

    is_numeric = False

    def learn(self, table: DataTable, event: object, predictors: list[str]) -> Self:
        self._check_kind(event, takes_labels=True)
        labels = self.variables[0].levels or self._whole_numbers(table)
        if len(labels) == 1:
            self._refuse_constant()
        remedy = "Merge rare ones, or for a measurement use family='gaussian'."
        check_limit(len(labels), MAX_LABELS, f"different values of {self.name!r}", remedy)
        if len(labels) == count_observations(self.counts, table):
            raise InputError(f"No two rows have the same value of {self.name!r}. {remedy}")
        return replace(self, classes=labels)

    def values(self, table: DataTable, dtype: Any = np.float64) -> Floats:
        values = super().values(table, dtype)
        if self.variables[0].levels:
            return values
        return recode(as_labels(pd.Series(values, dtype=float)), self.classes, self.name).astype(
            dtype
        )

    def _whole_numbers(self, table: DataTable) -> tuple[str, ...]:
        values = super().values(table)
        if (fractional := values != np.round(values)).any():
            raise InputError(
                f"The response {self.name!r} must be labels or whole numbers, but is "
                f"{values[fractional][0]:.10g} in {first_row(table.index, fractional)}. To make "
                f"each value a level, write C({self.name})."
            )
        return tuple(map(label_of, np.unique(values)))


class OrderedResponse(LabelResponse):
    """The same, in the user's order or that of numbers. The alphabet's is never taken for one."""

    def learn(self, table: DataTable, event: object, predictors: list[str]) -> Self:
        learnt, variable = super().learn(table, event, predictors), self.variables[0]
        text = [name for name in variable.expression.inputs if name in table.labels]
        numbers = pd.to_numeric(pd.Series(learnt.classes), errors="coerce")
        if not variable.levels or {*text} <= {*table.ordered} or (numbers.diff()[1:] > 0).all():
            return learnt
        if not evaluate(variable.expression, table, variable.state).order:
            column = text[0] if text[0].isidentifier() else f"`{text[0]}`"
            raise InputError(
                f"The response {self.name!r} has the labels {listing(learnt.classes, 6)}, with no "
                f"order. List them from lowest to highest, as in C({column}, levels=[...]), or "
                "make the column an ordered categorical. If they have no order, use "
                "family='multinomial'."
            )
        return learnt
