"""What a result says when it is printed."""

import dataclasses
import reprlib
from typing import Any, cast

import numpy as np
import pandas as pd

from bayesift.errors import terms_text
from bayesift.posterior import Fit, ModelResult
from bayesift.posterior.coefficients import reported
from bayesift.present.credible_sets import set_blocks
from bayesift.present.document import (
    Block,
    Document,
    Heading,
    TextTable,
    number_text,
    probability_text,
)
from bayesift.present.labels import labels, model_text
from bayesift.present.ratios import ratios
from bayesift.present.remarks import (
    on_cap,
    on_choice,
    on_copies,
    on_median,
    on_omissions,
    on_terms,
)
from bayesift.present.treatment import control_blocks, effect_blocks, on_moved_terms
from bayesift.present.verdicts import factor_text, verdicts
from bayesift.problem import Problem

_MOST_ROWS = 50
_EVIDENCE = {
    "analytic": "Bayes factors are analytic.",
    "laplace": "The models' Bayes factors are Laplace approximations.",
    "criterion": "An information criterion stands in for the Bayes factors.",
    "monte_carlo": "Bayes factors have Monte Carlo error.",
    "normal": "Bayes factors rest on a normal approximation to the estimates, with robust errors.",
}


def summarise(post: Fit) -> Document:
    """What was fitted, how exactly, and what to conclude."""
    problem = post._problem
    blocks: list[Block] = [
        *not_converged(post),
        *effect_blocks(post),
        Heading(f"Bayesian model averaging: {problem.design.formula}"),
        *problem.errors.remarks,
        *describe(problem),
        result(post),
        *(control_blocks(post) or _selection_blocks(post)),
        *coefficient_blocks(post),
    ]
    closing = notes(post)
    return Document([*blocks, Heading("Notes"), *closing] if closing else blocks)


def _selection_blocks(post: Fit) -> list[Block]:
    recommended = Heading("Recommended model"), recommendation(post)
    return [*set_blocks(post), *recommended, *term_blocks(post), *model_blocks(post)]


def not_converged(post: Fit) -> list[Block]:
    """The warning that goes before all else, if there is cause for it."""
    if post.converged:
        return []
    return [Heading("NOT CONVERGED: the tolerance was not reached"), post._outcome.account]


def result(post: Fit) -> str:
    """How the models were summed, and how their Bayes factors were got."""
    return (
        f"Result: {post.exactness} ({post.evidence_method}). {post._outcome.account} "
        + _EVIDENCE[post.evidence_method]
    )


def notes(post: Fit) -> list[str]:
    """What was dropped or capped, and what the family has to say of the fit."""
    problem = post._problem
    return [
        *problem.design.notes,
        *on_cap(post),
        *on_moved_terms(post),
        *problem.evidence.notes(post._distribution.mixture),
    ]


def recommendation(post: Fit) -> str:
    """The one model to report."""
    model = post.recommended_model
    lead = f"Recommended, if you need one model: {model_text(model)}."
    return " ".join([lead, on_choice(model), *on_omissions(post)])


def describe(problem: Problem) -> list[str]:
    """The data, family and priors, in two sentences."""
    design, settings = problem.design, problem.settings
    always = terms_text(tuple(term.name for term in design.always))
    tuned = f", at {problem.tuned:.4g}," if problem.tuned else ""
    kind, shared = settings.family.in_words(design)
    on_models = option_text(settings.model_prior)
    if settings.lists_probabilities:
        on_models = "the listed probabilities"
    given = ", ".join(f"{option} = {name}" for option, name in design.companions.items())
    return [
        f"{kind[0].upper()}{kind[1:]} on {design.observations:,.0f} observations"
        f"{f' ({given})' if given else ''}, with "
        f"{len(design.terms):,} candidate term{'s' * (len(design.terms) > 1)}. Every model has "
        f"{shared}{f' and {always}' if design.always else ''}.",
        f"Priors: {option_text(settings.prior)}{tuned} on coefficients and "
        f"{on_models} on models, over {option_text(settings.space)}.",
    ]


def option_text(option: object) -> str:
    """An option as it would be typed, without the arguments that have their defaults."""
    given = [
        f"{field.name}={reprlib.repr(value)}"
        for field in dataclasses.fields(cast(Any, option))
        if (value := getattr(option, field.name)) != field.default
    ]
    return f"{type(option).__name__}({', '.join(given)})"


def _leading(table: pd.DataFrame, what: str, count: int = 0) -> tuple[pd.DataFrame, list[Block]]:
    """The rows that fit on a screen, and a sentence if some do not."""
    if len(table) <= _MOST_ROWS:
        return table, []
    shown = table.sort_values("inclusion", ascending=False, kind="stable")[:_MOST_ROWS]
    return shown, [f"These are the {_MOST_ROWS} most probable of {count or len(table):,} {what}."]


def term_blocks(post: Fit) -> list[Block]:
    """The table of inclusion, with remarks on it."""
    table, cut = _leading(post._table("inclusion"), "terms")
    names = labels(post._problem.design, table.index)
    cells = pd.DataFrame({"term": names, "inclusion": table["inclusion"].map(probability_text)})
    is_imputed = bool(post._problem.tables)
    if post.exactness != "exact" or post.evidence_method == "monte_carlo" or is_imputed:
        name = "± bound" if post.exactness == "certified" and not is_imputed else "± std. error"
        cells[name] = table["inclusion_error"].map("{:.2g}".format)
    prior = "prior (estimate)" if post._problem.space.prior.is_estimate else "prior"
    cells[prior] = table["prior_inclusion"].map(probability_text)
    cells["Bayes factor"] = table["inclusion_bayes_factor"].map(factor_text)
    cells["the data give"] = verdicts(post, table.index)
    return [
        Heading("Which terms matter (inclusion is the probability that a term belongs)"),
        TextTable(cells, left=("term", "the data give")),
        *cut,
        *on_copies(post, table.index),
        *on_terms(post),
        "Each Bayes factor is given the other terms, so it need not match the prior shown.",
    ]


def model_blocks(post: Fit, most: int = 12) -> list[Block]:
    """The table of the chosen models, naming at most `most` terms of each, with remarks."""
    chosen = {
        "recommended": post.recommended_model,
        "highest probability": post.highest_model,
        "median probability": post.median_model,
        "best for prediction": post._quick_choices[0],
    }
    rows = [
        (
            name,
            probability_text(model.probability),
            number_text(model.risk),
            model_text(model, most),
        )
        for name, model in chosen.items()
        if model is not None
    ]
    cells = pd.DataFrame(rows, columns=["model", "probability", "risk", "terms"])
    return [
        Heading("Single models (risk is the squared distance from the averaged predictions)"),
        TextTable(cells, left=("model", "terms")),
        *on_median(post),
    ]


def _coefficient_cells(problem: Problem, table: pd.DataFrame) -> pd.DataFrame:
    cells = table[["mean", "sd", "lower", "upper"]].map(number_text)
    cells.insert(0, "column", list(labels(problem.design, table.index)))
    cells["P(>0)"] = table["positive"].map(probability_text)
    return cells.rename(columns={"lower": "2.5%", "upper": "97.5%"})


def _shown_coefficients(
    problem: Problem, table: pd.DataFrame, count: int = 0
) -> tuple[pd.DataFrame, list[Block]]:
    """Many fixed effects would crowd out the other terms, so they are folded away."""
    design, base = problem.design, len(problem.design.base_names)
    own, cut = _leading(table.iloc[base:], "columns", count)
    folded = [t for t in design.always if design.is_grouping(t.name)]
    columns, is_shown = [column for term in folded for column in term.columns], np.ones(base, bool)
    if len(columns) >= _MOST_ROWS // 2:
        is_shown[columns] = False
        cut.append(
            f"The {len(columns):,} columns of the fixed effects "
            f"{terms_text(tuple(term.name for term in folded))} are in `coefficients`."
        )
    return reported(design, pd.concat([table.iloc[:base][is_shown], own])), cut


def coefficient_blocks(post: Fit) -> list[Block]:
    """The table of averaged coefficients."""
    table, cut = _shown_coefficients(
        post._problem,
        post._leading_coefficients(_MOST_ROWS + 1),
        len(post._problem.design.candidate_names),
    )
    cells = _coefficient_cells(post._problem, table)
    cells["mean if included"] = table["mean_if_included"].map(number_text)
    cells["sd if included"] = table["sd_if_included"].map(number_text)
    heading = Heading("Coefficients, averaged over models (0 where a model lacks the term)")
    return [heading, TextTable(cells, left=("column",)), *cut, *ratios(post._distribution, table)]


def summarise_model(model: ModelResult) -> Document:
    """One model's standing, and its coefficients."""
    table, cut = _shown_coefficients(model._problem, model._coefficients)
    standing = f"Log Bayes factor against the base model: {model.log_bayes_factor:.4g}."
    if model._posterior is not None:
        standing += f" Posterior probability: {probability_text(model.probability)}."
        standing += f" Risk: {number_text(model.risk)}. {on_choice(model)}"
    return Document(
        [
            Heading(f"Model for {model._problem.design.response_name}: {model_text(model)}"),
            standing,
            Heading("Coefficients, if this model is the true one"),
            TextTable(_coefficient_cells(model._problem, table), left=("column",)),
            *cut,
            *ratios(model._distribution, table),
        ]
    )
