"""What a posterior says, for a reader who is not a statistician."""

import pandas as pd

from bayesift.posterior import Fit
from bayesift.posterior.factors import EVIDENT
from bayesift.present.document import probability_text
from bayesift.present.labels import labels, model_text
from bayesift.present.remarks import on_median, on_terms
from bayesift.present.summary import notes
from bayesift.present.verdicts import in_needed_group, without_room

MODEL_TERMS = 60  # A page has room to spell out a model that a terminal would cut short.
_MOST_NAMED = 15
_SURE_OF_SIGN = 0.975
# The least inclusion probability of each band, and its verdict.
_BANDS = (
    (0.95, "Almost certainly in the model"),
    (0.75, "Probably in the model"),
    (0.25, "Undecided"),
)


def verdicts(post: Fit) -> dict[str, str]:
    """The terms under each verdict that any has, with their probabilities."""
    rest, factors = post.inclusion.sort_values(ascending=False, kind="stable"), _evidence(post)
    untested = [*post.inclusion.index[post._distribution.unscored], *without_room(post)]
    found, rest, design = {}, rest.drop(untested), post._problem.design
    members = {verdict: list(rest.index[rest >= least]) for least, verdict in _BANDS}
    members["Unlikely alone, but in a group that is needed"] = in_needed_group(post)
    members["Probably not in the model"] = list(rest.index)
    for verdict, terms in members.items():
        band, rest = rest[rest.index.isin(terms)], rest[~rest.index.isin(terms)]
        shown = band.index[:_MOST_NAMED]
        named = [
            f"{label} ({probability_text(band[term])}{factors[term]})"
            for term, label in zip(shown, labels(design, shown), strict=True)
        ]
        more = f" and {len(band) - len(named):,} more" if len(band) > len(named) else ""
        if named:
            found[verdict] = ", ".join(named) + more
    if untested:
        found["No verdict, for lack of room"] = _joined(untested)
    return found


def _evidence(post: Fit) -> "pd.Series[str]":
    """A caveat for each probable term that owes more of its odds to the prior than to the data."""
    inclusion, factors = post.inclusion, post.inclusion_bayes_factor
    is_earned = (factors >= EVIDENT) | (factors**2 * (1 - inclusion) >= inclusion)
    is_assumed = (inclusion >= _BANDS[1][0]) & ~is_earned
    return is_assumed.map({True: ", mainly by its prior", False: ""})


def conclusions(post: Fit) -> list[str]:
    """Sentences on direction, on single models, and on anything that could mislead."""
    return [
        *on_terms(post),
        *_directions(post),
        _on_highest(post),
        *on_median(post),
        *notes(post),
    ]


def _directions(post: Fit) -> list[str]:
    """Only for plain slopes: beside a power or an interaction, a sign has no meaning alone."""
    design, table = post._problem.design, post.coefficients
    separate = design.separate_terms()
    slopes = [
        term.name
        for term in design.terms
        if design.candidate_names[term.columns.start] == term.name and term.name in separate
    ]
    own = table.loc[slopes]
    own = own[own["inclusion"] >= _BANDS[1][0]]
    share = own["positive"] / own["inclusion"]
    parts = [
        f"{word} with higher {_joined(list(own.index[is_sure]))}"
        for word, is_sure in (
            ("higher", share >= _SURE_OF_SIGN),
            ("lower", share <= 1 - _SURE_OF_SIGN),
        )
        if is_sure.any()
    ]
    if not parts:
        return []
    subject = design.response_name + (f" = {design.event}" if design.event else "")
    if (mean := post._problem.settings.family.mean_in_words(subject)) != subject:
        subject = f"the {mean}"
    if offset := design.companions.get("offset"):
        subject = f"{subject}, relative to the offset {offset},"
    return [
        f"Other terms being equal, {subject} tends to be {'; and '.join(parts)}. "
        "This is association, and need not be cause."
    ]


def _joined(names: list[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _on_highest(post: Fit) -> str:
    model = post.highest_model
    sentence = (
        f"The most probable model is {model_text(model, MODEL_TERMS)}, with probability "
        f"{probability_text(model.probability)}."
    )
    if model.probability >= 0.5:
        return sentence
    return f"{sentence} No model is more likely than not, so rely on the average over all of them."
