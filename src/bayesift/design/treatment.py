"""The term whose effect is the question, and the two regressions that select its controls."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesift.arrays import Bools, Floats, Ints
from bayesift.design.columns import Base, CodedTerm, Columns
from bayesift.design.design import Design
from bayesift.design.expressions import column_expression
from bayesift.design.frames import categorical
from bayesift.design.limits import check_limit
from bayesift.design.projection import Projection, project, reduce
from bayesift.design.rank import find_dependence, lengths
from bayesift.design.responses import Response, repeats
from bayesift.design.schema import Schema
from bayesift.design.screening import Screened, ancestors
from bayesift.design.structure import ErrorStructure, codes_in
from bayesift.design.table import DataTable
from bayesift.design.variables import Variable
from bayesift.errors import InputError, listing

_MOST_COLUMNS = 20  # Each costs a fit.


def determined(treatment: str, cause: str) -> InputError:
    """The error for a treatment that has no variation of its own."""
    return InputError(
        f"The treatment {treatment!r} {cause}, so its effect cannot be estimated. It must vary "
        "among rows whose controls are alike: leave out any control that defines it."
    )


def base_with(always: Columns, treatment: str | None) -> Base:
    """The treatment comes last and is not absorbed, so no other column is dropped for its sake."""
    if treatment is None:
        return Base.of(always)
    own = next(term for term in always.terms if term.name == treatment)
    if not own.width:
        raise determined(treatment, "is constant")
    what, remedy = f"columns in the treatment {treatment!r}", "Merge levels, or give it as numbers."
    check_limit(own.width, _MOST_COLUMNS, what, remedy)
    others = tuple(term for term in always.terms if term is not own)
    return Base(Columns((*others, own)), Base.of(Columns(others)).absorbed)


def check_beside_base(schema: Schema, in_base: Bools) -> None:
    """Refuse a treatment that the other `always` terms determine."""
    if schema.treatment is not None:
        *others, own = schema.base.always.terms
        if not in_base[-own.width :].all():
            by = f"is determined by the terms in always ({listing(t.name for t in others)})"
            within = "" if schema.has_intercept else " among the rows that are compared"
            raise determined(own.name, by if others else f"is constant{within}")


def check_beside_controls(
    schema: Schema, projection: Projection, screened: Screened, rows: int
) -> None:
    """The same for the candidates, before any is dropped for repeating the treatment."""
    if schema.treatment is None:
        return
    width, dense = schema.base.always.terms[-1].width, len(projection.corner)
    corner, noise = projection.corner[-width:, -width:], projection.residual_noise()
    own = np.vstack([corner, np.zeros((len(projection.residuals), width))])
    for columns in _suspects(schema, screened, rows - len(schema.base)):
        controls = np.vstack([projection.head[-width:, columns], projection.residuals[:, columns]])
        errors = np.append(noise[columns], projection.noise[dense - width : dense])
        found = find_dependence(np.hstack([controls, own]), errors)
        if (lost := ~found.independent[-width:]).any():
            shares = abs(found.fits[:-width, -width:][:, lost]).max(axis=1) * lengths(controls)
            terms = np.unique(schema.candidates.owners(columns[shares > 1e-6 * shares.max()]))
            names = listing(schema.candidates.terms[term].name for term in terms)
            raise determined(schema.treatment, f"is determined by {names}")


def _suspects(schema: Schema, screened: Screened, room: int) -> list[Ints]:
    """All candidate columns; or if those would span anything, the sets that lost a column."""
    offered = schema.candidates
    if len(offered) <= room:
        return [np.arange(len(offered))]
    spans = dict(zip((term.name for term in offered.terms), offered.spans(), strict=True))
    sets = []
    for term in np.unique(offered.owners(np.flatnonzero(~screened.keep))):
        name = offered.terms[term].name
        names = {name, screened.copies.get(name, name), *ancestors(name, screened.parents)}
        sets.append(np.concatenate([spans[each] for each in sorted(names & spans.keys())]))
    return [columns for columns in sets if len(columns) <= room]


@dataclass(frozen=True, eq=False, kw_only=True)
class _TreatmentColumn(Response):
    """One column of a term, as a response. A row's trials count as its repeats."""

    term: CodedTerm
    outcome: Response

    def values(self, table: DataTable, dtype: Any = np.float64) -> Floats:
        return np.asarray(self.term.evaluate(table, np.zeros(1, np.int64), dtype)[:, 0])

    def count(self, option: str, table: DataTable) -> Floats:
        counted = repeats(self.outcome.counts, table) if option == "frequencies" else None
        return super().count(option, table) if counted is None else counted


def outcome_design(design: Design) -> Design:
    """The response on the same controls, without the treatment."""
    return _without_treatment(design, design.response, design.structure)


def treatment_designs(design: Design) -> list[Design]:
    """Each of the treatment's columns on the controls. Every level of a factor has one."""
    design = _with_stratum_effects(design) if design.structure.strata else design
    term, outcome = design.base.always.terms[-1], design.response
    if len(term.variables) == 1 and term.variables[0].is_factor and term.width > 1:
        term = replace(term, full=(True,))  # so that the reference level is no special case
    counts = {
        "weights" if option == "weights" else "frequencies": name
        for option, name in outcome.counts.items()
    }
    designs = []
    for column in range(term.width):
        own = replace(term, kept=(column,))
        response = _TreatmentColumn(term.variables, None, counts, term=own, outcome=outcome)
        designs.append(_without_treatment(design, response, _structure(design, response)))
    return designs


def _with_stratum_effects(design: Design) -> Design:
    """A linear regression needs an effect for each set of rows that a partial likelihood compares.

    Its reduction is left as it was, for the caller to replace.
    """
    table, name = design._fitted(), design.structure.strata_form
    groups, structure = design.groups(table), replace(design.structure, strata=())
    if not groups.any():
        return replace(design, structure=structure)
    levels = tuple(map(str, range(groups.max() + 1)))
    table = replace(table, labels=table.labels | {name: categorical(groups, levels)})
    effects = CodedTerm(name, (Variable(column_expression(name), [], levels=levels),), (False,))
    base = Base(Columns((effects, *design.base.always.terms)), effects)
    return replace(design, table=table, header=table.header(), base=base, structure=structure)


def _structure(design: Design, response: Response) -> ErrorStructure:
    """A treatment that is given to whole groups has no error within them: they are its clusters."""
    structure, table = design.structure, design._fitted()
    for name in (structure.group, structure.series):
        if (codes := codes_in(table, name)) is not None:
            values, by_group = response.values(table), np.zeros(codes.max() + 1)
            by_group[codes] = values
            if np.array_equal(by_group[codes], values):
                return ErrorStructure(cluster=name)
    return structure


def _without_treatment(design: Design, response: Response, structure: ErrorStructure) -> Design:
    table, base = (
        design._fitted(),
        Base(Columns(design.base.always.terms[:-1]), design.base.absorbed),
    )
    schema = replace(design, response=response, base=base, structure=structure, treatment=None)
    # Spaces and priors may still name the treatment.
    schema = replace(schema, not_estimable=(*design.not_estimable, str(design.treatment)))
    return replace(schema, reduction=reduce(project(table, schema)[0], table, schema)[0])
