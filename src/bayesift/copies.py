"""Copies are one term under several names, so what the options say of any name holds for it."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from bayesift.design import Design
from bayesift.design.screening import ancestors
from bayesift.errors import InputError, listing
from bayesift.model_priors import Bernoulli
from bayesift.priors import Independent
from bayesift.problem import Settings
from bayesift.spaces import Subsets, term_names

Value = TypeVar("Value")


def copies_by_term(design: Design) -> dict[str, tuple[str, ...]]:
    """The names that were left out, by the term that was kept for them."""
    groups = defaultdict(list)
    for copy, kept in design.copies.items():
        groups[kept].append(copy)
    return (
        {name: tuple(groups[name]) for name in design.term_names if name in groups}
        if groups
        else {}
    )


def merge_copies(settings: Settings, design: Design) -> Settings:
    """The same settings in the names of the kept terms, whichever of the copies came first."""
    prior, model_prior, space = settings.prior, settings.model_prior, settings.space
    if not design.copies:
        return settings
    if isinstance(prior, Independent) and isinstance(prior.variance, Mapping):
        groups = _by_kept_term(prior.variance, design)
        prior = Independent({term: _common_variance(of) for term, of in groups.items()})
    if isinstance(model_prior, Bernoulli) and isinstance(model_prior.probability, Mapping):
        groups = _by_kept_term(model_prior.probability, design)
        model_prior = Bernoulli({term: _at_least_one(of) for term, of in groups.items()})
    if isinstance(space, Subsets) and space.requires:
        space = replace(space, requires=_joint_requirements(space, design))
    return replace(settings, prior=prior, model_prior=model_prior, space=space)


def _by_kept_term(by_name: Mapping[str, Value], design: Design) -> dict[str, dict[str, Value]]:
    groups: dict[str, dict[str, Value]] = defaultdict(dict)
    for name, value in by_name.items():
        groups[design.copies.get(name, name)][name] = value
    return groups


def _common_variance(variances: dict[str, float]) -> float:
    if len({*variances.values()}) > 1:
        raise InputError(
            f"{listing(variances)} are copies of each other, so Independent cannot give them "
            "different variances. Give them the same, or leave all but one out of the formula."
        )
    return next(iter(variances.values()))


def _at_least_one(probabilities: dict[str, float]) -> float:
    first, *others = sorted(probabilities.values())
    none = (1 - first) * math.prod(1 - each for each in others)
    return min(1 - none, math.nextafter(1, 0)) if others else first


def _joint_requirements(space: Subsets, design: Design) -> dict[str, tuple[str, ...]]:
    """All that any copy requires, but for what leads back to it, as x³ = x does through x²."""
    written = {name: term_names("requires", of) for name, of in (space.requires or {}).items()}
    needs = {
        term: tuple(dict.fromkeys(design.copies.get(n, n) for of in group.values() for n in of))
        for term, group in _by_kept_term(written, design).items()
    }
    parents = needs | {term.name: needs.get(term.name, ()) + term.parents for term in design.terms}
    for term in needs.keys() & design.copies.values():
        needs[term] = tuple(n for n in needs[term] if term not in {n, *ancestors(n, parents)})
    return needs
