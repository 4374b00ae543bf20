"""One call of `fit`, to be repeated with other rows or other priors."""

import inspect
import os
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Self

from bayesift.api.fitting import fit
from bayesift.api.posterior import Posterior
from bayesift.options import problem_of
from bayesift.problem import Problem
from bayesift.running.progress import ProgressBar


@dataclass(frozen=True, eq=False)
class Analysis:
    """A formula with every keyword of `fit`."""

    formula: str
    options: Mapping[str, Any]

    @classmethod
    def of(cls, formula: str, options: Mapping[str, Any]) -> Self:
        """Fill in the defaults. A keyword that `fit` lacks is a TypeError, as it is there."""
        call = inspect.signature(fit).bind(formula, None, **options)
        call.apply_defaults()
        return cls(formula, call.kwargs)

    def but(self, **changes: Any) -> Self:
        """The same with other values for some keywords."""
        return type(self)(self.formula, {**self.options, **changes})

    def problem(self, data: Any) -> Problem:
        """Check the data and the options, without exploring any model."""
        return problem_of({"formula": self.formula, "data": data, **self.options})

    def fit(self, data: Any, part: str) -> Posterior:
        """Fit quietly. A checkpoint belongs to one fit, so each part has a file of its own."""
        checkpoint = self.options["checkpoint"]
        own = None if checkpoint is None else f"{os.fspath(checkpoint)}.{part}"
        return fit(self.formula, data, **self.but(checkpoint=own, progress=False).options)

    def count(self, total: int, noun: str) -> Iterator[int]:
        """The numbers from 1 to the total, with one progress bar for all their fits."""
        with closing(ProgressBar(self.options["progress"])) as bar:
            for number in range(1, total + 1):
                bar.update((number - 1) / total, f"{noun} {number} of {total}")
                yield number
            bar.update(1, f"{noun} {total} of {total}")
