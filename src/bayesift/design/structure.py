"""The columns that say which rows' errors depend on each other."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesift.arrays import Ints
from bayesift.design.frames import as_labels
from bayesift.design.table import DataTable
from bayesift.errors import InputError, listing


@dataclass(frozen=True)
class ErrorStructure:
    """Names of columns, each None if it was not given."""

    cluster: str | None = None
    group: str | None = None  # of (1 | group)
    time: str | None = None  # of ar1(time | series)
    series: str | None = None
    strata: tuple[str, ...] = ()  # whose combinations a partial likelihood compares rows within

    @property
    def labels(self) -> list[str]:
        """The columns whose values only tell groups of rows apart."""
        names = (self.cluster, self.group, self.series, *self.strata)
        return [name for name in names if name is not None]

    @property
    def columns(self) -> list[str]:
        """All that it reads."""
        return self.labels if self.time is None else [*self.labels, self.time]

    @property
    def in_new_rows(self) -> list[str]:
        """Those that a prediction reads."""
        return [*self.strata] if self.group is None else [self.group]

    @property
    def forms(self) -> list[str]:
        """The random intercept and the autocorrelation, as a formula has them."""
        within = "" if self.series is None else f" | {self.series}"
        forms = (f"(1 | {self.group})", self.group), (f"ar1({self.time}{within})", self.time)
        return [text for text, name in forms if name is not None]

    @property
    def strata_form(self) -> str:
        """The strata, as a formula has them."""
        names = (n if n.isidentifier() else f"`{n.replace('`', '``')}`" for n in self.strata)
        return f"strata({', '.join(names)})"

    def check_time(self, table: DataTable) -> None:
        """Refuse times that are not numbers."""
        if self.time in table.labels:
            raise InputError(
                f"The time in {self.forms[-1]} must be whole numbers, but holds "
                f"{listing(table.labels[self.time].categories, 3)}. Number the periods: days, "
                "months or years since a start."
            )


def labels_in(table: DataTable, name: str) -> pd.Categorical:
    """A column as labels, even if a term reads it as numbers."""
    return table.labels[name] if name in table.labels else as_labels(pd.Series(table.column(name)))


def codes_in(table: DataTable, name: str | None) -> Ints | None:
    """Each row's number among a column's distinct values."""
    return None if name is None else labels_in(table, name).codes.astype(np.int64)
