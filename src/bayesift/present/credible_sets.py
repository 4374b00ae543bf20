"""The table of credible sets, with which the summary and the report of a wide fit begin."""

import pandas as pd

from bayesift.posterior import Fit
from bayesift.posterior.credible_sets import LEVEL, MIN_CORRELATION
from bayesift.present.document import Block, Heading, TextTable, probability_text
from bayesift.present.labels import labels

_MANY_TERMS = 50  # With more, the table of terms no longer shows them all.
_MOST_SETS = 50


def leads_with_sets(post: Fit) -> bool:
    """Whether there are too many terms to read one by one."""
    return len(post._outcome.tally.inclusion) > _MANY_TERMS


def set_blocks(post: Fit, most: int = 4) -> list[Block]:
    """The sets of a wide fit, naming at most `most` terms of each."""
    if not leads_with_sets(post):
        return []
    heading = Heading(f"Credible sets (at least one term of each belongs, at {LEVEL:.0%} or more)")
    if not post._sets:
        return [
            heading,
            f"There is none: no term reaches {LEVEL:.0%}, and no group of terms that are all "
            f"correlated at least {MIN_CORRELATION:g}.",
        ]
    names, inclusion = post._problem.space.names, post._outcome.tally.inclusion
    shown = [term for each in post._sets[:_MOST_SETS] for term in each.terms[:most]]
    label = dict(zip(shown, labels(post._problem.design, (names[t] for t in shown)), strict=True))
    sizes, rows = post.credible_sets()["terms"].map(len), []
    for number, each in enumerate(post._sets[:_MOST_SETS]):
        named = [f"{label[t]} ({probability_text(inclusion[t])})" for t in each.terms[:most]]
        rest = f" and {len(each.terms) - most:,} more" * (len(each.terms) > most)
        figures = probability_text(each.probability), f"{each.min_correlation:.2f}"
        rows.append((*figures, f"{sizes[number]:,}", ", ".join(named) + rest))
    columns = ["probability", "min |r|", "size", "terms (inclusion)"]
    blocks: list[Block] = [heading, TextTable(pd.DataFrame(rows, columns=columns), (columns[-1],))]
    if len(sizes) > _MOST_SETS:
        blocks.append(f"These are the {_MOST_SETS} smallest of {len(sizes):,} sets.")
    return blocks
