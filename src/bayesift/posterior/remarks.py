"""Sentences that warn the reader of a summary where its numbers could mislead."""

from typing import TYPE_CHECKING

import numpy as np

from bayesift.errors import listing
from bayesift.model_space import Lattice
from bayesift.posterior.document import probability_text, terms_text
from bayesift.posterior.jointness import Groups, stand_in_groups
from bayesift.posterior.support import EVIDENT, shut_out
from bayesift.problem import Problem
from bayesift.spaces import Subsets

if TYPE_CHECKING:
    from bayesift.posterior.model import Model
    from bayesift.posterior.posterior import Posterior

_PRESSURE = 0.05  # the posterior probability at a cap from which it is mentioned
_MUCH_WORSE = 1.25  # a ratio of squared errors


def on_terms(post: "Posterior") -> list[str]:
    """Where the inclusion probabilities could mislead."""
    groups = stand_in_groups(post._belief)
    return [*on_untested(post), *_on_information(post, groups), *_on_groups(post, groups)]


def on_untested(post: "Posterior") -> list[str]:
    """The terms on which the data had no say."""
    return [*_on_unscored(post), *_on_shut_out(post)]


def _on_information(post: "Posterior", groups: Groups) -> list[str]:
    """Whether the inclusion probabilities mostly repeat the prior."""
    factors = post.inclusion_bayes_factor.dropna()
    grouped = [post._problem.space.names[term] for group, _ in groups for term in group]
    is_explained = factors.index.isin([*grouped, *shut_out(post)])
    undecided = int((factors.between(1 / EVIDENT, EVIDENT) & ~is_explained).sum())
    if not undecided or undecided < 0.75 * len(factors):
        return []
    return [
        f"The data tell little about {undecided:,} of the {len(factors):,} terms taken singly: "
        "their inclusion stays near its prior, so a value near or above one half is no evidence "
        "for any one of them."
    ]


def on_few_rows(problem: Problem) -> list[str]:
    """Whether a lack of rows caps the models."""
    space = problem.space
    if not isinstance(space, Lattice) or space.max_columns >= len(problem.design.candidate_names):
        return []
    return [
        f"There are too few rows to fit all candidates, so a model holds at most "
        f"{space.max_columns} columns."
        + " Subsets(max_size=...) sets another cap."
        * isinstance(problem.settings.space, Subsets)
    ]


def on_cap(post: "Posterior") -> list[str]:
    """Whether models were capped, and whether the posterior presses on the cap."""
    design, space, sample = post._problem.design, post._problem.space, post._belief.stand_ins
    if not isinstance(space, Lattice):
        return []
    notes, pressure = on_few_rows(post._problem), 0.0
    if notes:
        pressure = np.exp(sample.log_weights)[space.is_crowded(sample.models)].sum()
    elif space.max_terms < len(design.terms):
        pressure = post.size_distribution[space.max_terms]
    if pressure > _PRESSURE:
        notes.append(
            f"The posterior presses on the cap on model size: models that leave some term no room "
            f"have probability {pressure:.2f}, so a higher cap could change the answer."
        )
    return notes


def _on_unscored(post: "Posterior") -> list[str]:
    """The terms that only models with B = 0 hold."""
    if not (terms := post.inclusion.index[post._belief.unscored]).size:
        return []
    return [
        f"No model that holds {listing(terms)} could be scored, as each has dependent columns or "
        "too many for the rows. That is no evidence against them, and it distorts the other terms' "
        "probabilities. If they are high powers, centre and scale the variable first."
    ]


def _on_shut_out(post: "Posterior") -> list[str]:
    """What a low inclusion means for those terms."""
    if not (terms := shut_out(post)):
        return []
    return [
        f"No model holds {listing(terms)} beside the terms of the most probable one, as the "
        "columns would be dependent or too many for the rows. A low inclusion then shows only that "
        "those terms do better, not that there is no effect."
    ]


def _on_groups(post: "Posterior", groups: Groups) -> list[str]:
    """The correlated terms that are needed as a group."""
    inclusion = post.inclusion
    return [
        f"{listing(inclusion.index[group])} are correlated and stand in for each other. None "
        f"{'reaches one half' if inclusion.iloc[group].max() < 0.5 else 'is sure'}, but the group "
        f"is needed: at least one belongs with probability {probability_text(probability)}."
        for group, probability in groups
    ]


def on_choice(model: "Model") -> str:
    """How sure it is that a chosen model is the best."""
    if model.choice is None:
        return ""
    choice, loss = model.choice, "risk"
    if choice.loss == "log" or not choice.at_fitted_rows:
        where = "" if choice.at_fitted_rows else " at the given rows"
        loss = f"expected {choice.loss} loss{where} ({choice.expected_loss:.4g})"
    if choice.is_exact:
        return f"No admissible model has a lower {loss}."
    return f"Its {loss} is the lowest that a search found, and not proven the lowest."


def on_median(post: "Posterior") -> list[str]:
    """Why there is no median model, or that it predicts badly."""
    if (median := post.median_model) is None:
        numbers = post._belief.median_terms
        terms = terms_text(tuple(post._problem.space.names[number] for number in numbers))
        return [
            f"There is no median model. The terms with inclusion of at least one half, {terms}, "
            f"are not an admissible model: {post._objection(numbers)}."
        ]
    least, error = post._recommended.risk, post._risk.residual_squares
    if error + median.risk >= _MUCH_WORSE * (error + least):
        # Residuals are quick to find, but understate the error where rows are few.
        error = post._risk.predictive_squares
    if (ratio := (error + median.risk) / (error + least)) < _MUCH_WORSE:
        return []
    return [
        f"The median model is much worse: its squared error in prediction is about {ratio:.3g} "
        "times the best model's. This happens when correlated terms split their probability."
    ]
