"""How strongly the data speak for each term."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesift.arrays import Floats

if TYPE_CHECKING:
    from bayesift.posterior.posterior import Posterior

EVIDENT = 3  # the Bayes factor from which the data, and not just the prior, speak
_STRENGTHS = ((150, "very strong"), (20, "strong"), (EVIDENT, "some"))  # Kass and Raftery (1995)
_UNSEEN = 1e-9  # Too little probability to divide by.


def own_factors(post: "Posterior") -> "pd.Series[float]":
    """The Bayes factors for inclusion, without what a term owes to the evidence for its parents.

    Among the models that hold the parents, the odds for a term are its odds among all models,
    divided by the share of the models without it in which it is eligible.
    """
    space, sample = post._problem.space, post._belief.stand_ins
    eligibility = space.eligibility(sample.models, np.exp(sample.log_weights))
    before = _share_eligible(space.prior.inclusion, space.prior_eligibility)
    after = _share_eligible(post._belief.shares, eligibility)
    is_optional = before > _UNSEEN * space.prior.inclusion  # Allowed sizes may force it in.
    ratio = np.divide(before, after, out=np.ones(len(after)), where=is_optional & (after > before))
    return post.inclusion_bayes_factor * ratio


def _share_eligible(inclusion: Floats, eligibility: Floats | float) -> Floats:
    """Of the models that lack each term; 1 if there are none."""
    out = 1 - inclusion
    return np.divide(eligibility - inclusion, out, out=np.ones(len(out)), where=out > _UNSEEN)


def shut_out(post: "Posterior") -> list[str]:
    """The terms that lack support, but have no room beside the most probable model's."""
    enough = np.where(post.inclusion < 0.5, EVIDENT, 1 / EVIDENT)
    lacks_support = (post._own_factors < enough) | (post.prior_inclusion == 0)
    return list(post.inclusion.index[lacks_support & post._belief.without_room])


def verdicts(post: "Posterior", terms: "pd.Index[str]") -> "pd.Series[str]":
    """What the data give for each of some terms, in words."""
    own = post._own_factors[terms]
    words, plain = own.map(_verdict), post.inclusion_bayes_factor[terms].map(_verdict)
    words = words.where(words == plain, words + " (" + own.map(factor_text) + " given its parents)")
    return words.mask(terms.isin(shut_out(post)), "no verdict: it has no room")


def _verdict(factor: float) -> str:
    for least, strength in _STRENGTHS:
        if max(factor, 1 / max(factor, 1e-300)) >= least:
            return f"{strength} evidence {'for' if factor > 1 else 'against'}"
    return "inconclusive" if np.isfinite(factor) else "nothing"


def factor_text(factor: float) -> str:
    """A Bayes factor, to the digits that matter."""
    if np.isnan(factor):
        return ""
    return ">1,000" if factor > 1000 else "<0.001" if factor < 0.001 else f"{factor:.3g}"
