"""``bayesift cross-validate``."""

import sys
from typing import Annotated

from typer import Option

import bayesift as bs
from bayesift.cli.output import AsJson, print_json
from bayesift.cli.problem import MethodOptions, ProblemOptions
from bayesift.cli.source import Source


def cross_validate(
    source: Source,
    problem: ProblemOptions,
    method: MethodOptions,
    folds: Annotated[int, Option(metavar="N", help="How many folds to hold out in turn.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Score the average and the single models on held-out rows.

    Example: bayesift cross-validate example:uscrime_log "y ~ ." --folds 5
    """
    from bayesift.checks.scores import summarise  # It loads pandas, which --help need not wait for.

    keywords = problem.keywords() | method.keywords()
    data = source.read(formulas=problem.formulas)
    table = bs.cross_validate(problem.formula, problem.split(data), folds=folds, **keywords)
    if as_json:
        print_json({str(name): row for name, row in table.to_dict("index").items()})
        for note in table.attrs["notes"]:  # The object's keys are all models.
            print(note, file=sys.stderr)
    else:
        print(summarise(problem.formula, table).text())
