"""``bayesift fit-summary``."""

from dataclasses import dataclass, fields, make_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import bayesift as bs
from bayesift.cli.fit import Outputs
from bayesift.cli.problem import MethodOptions, ProblemOptions
from bayesift.cli.source import Source
from bayesift.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_WITHOUT_ROWS = (
    *("prior", "model_prior", "always", "space", "requires", "max_size"),
    *("seed", "threads", "progress", "scheduler", "checkpoint"),
)
_RowlessOptions: Any = make_dataclass(
    "_RowlessOptions",
    [(f.name, f.type, f.default) for f in fields(ProblemOptions) if f.name in _WITHOUT_ROWS],
)


@dataclass(frozen=True)
class _Table(Source):
    data: Annotated[
        str,
        Argument(
            metavar="TABLE",
            help="A row for each variable, with its name and its z, or its beta and se.",
        ),
    ]


@dataclass(frozen=True)
class _Statistics:
    matrix: Annotated[
        str,
        Argument(
            metavar="MATRIX",
            help="Their correlations, as text with or without labels, .npy, or PLINK's .bin.",
        ),
    ]
    n: Annotated[
        float | None,
        Option("--n", metavar="N", help="The number of rows. By default the table's median N."),
    ] = None
    names: Annotated[
        str | None,
        Option(metavar="FILE", help="The matrix's labels: one a line, or PLINK's .bim."),
    ] = None
    column: Annotated[
        str | None, Option(metavar="NAME", help="The table's column of z scores, or of X'y.")
    ] = None
    name_column: Annotated[
        str | None, Option(metavar="NAME", help="The table's column of names.")
    ] = None
    yty: Annotated[
        float | None,
        Option(metavar="NUMBER", help="y'y. MATRIX is then X'X, and TABLE has a column xty."),
    ] = None
    x_means: Annotated[
        str | None, Option(metavar="NAME", help="With --yty: the table's column of means.")
    ] = None
    y_mean: Annotated[
        float | None, Option(metavar="NUMBER", help="With --yty: the mean response.")
    ] = None

    @property
    def names_file(self) -> str | None:
        """PLINK 2 writes the labels beside the matrix."""
        beside = f"{self.matrix.removesuffix('.gz')}.vars"
        return self.names or (beside if Path(beside).is_file() else None)

    def keywords(self, source: Source) -> dict[str, Any]:
        """Those of `bayesift.fit_summary`, from the files."""
        from bayesift.files.associations import read_associations  # It loads pandas.

        table = read_associations(source.data, source.options(), self.name_column)
        means = None if self.x_means is None else table.numbers(self.x_means)
        n = table.count() if self.n is None else self.n
        shared = {"n": n, "x_means": means, "y_mean": self.y_mean}
        if self.yty is not None:
            xty = table.numbers(self.column or "xty")
            return shared | {"xty": xty, "yty": self.yty, "xtx": self._matrix(source)}
        z = table.z_scores() if self.column is None else table.numbers(self.column)
        return shared | {"z": z, "correlation": self._matrix(source)}

    def _matrix(self, source: Source) -> "pd.DataFrame":
        from bayesift.files.matrices import read_matrix, read_names

        matrix = read_matrix(self.matrix, source.encoding)
        if self.names_file is None:
            return matrix
        if len(names := read_names(self.names_file, source.encoding)) != len(matrix):
            raise InputError(
                f"{self.names_file!r} has {len(names):,} names for {len(matrix):,} columns."
            )
        return matrix.set_axis(names).set_axis(names, axis="columns")


def fit_summary(
    source: _Table,
    statistics: _Statistics,
    options: _RowlessOptions,
    method: MethodOptions,
    outputs: Outputs,
) -> None:
    """Fit a linear regression from z scores and their correlations, or from cross-products.

    Example: bayesift fit-summary region.assoc.linear region.ld --names region.bim
    """
    problem = ProblemOptions("y ~ .", **vars(options))
    outputs.check(source, problem.checkpoint, statistics.matrix, statistics.names_file)
    keywords = problem.keywords() | method.keywords() | statistics.keywords(source)
    outputs.write(bs.fit_summary(**keywords))
