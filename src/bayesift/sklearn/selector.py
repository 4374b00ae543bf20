"""Bayesian variable selection as a step in a pipeline."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bayesift.arrays import Bools
from bayesift.errors import InputError, check_choice, check_number
from bayesift.families import Binomial, Ordinal
from bayesift.sklearn.base import AveragingEstimator
from bayesift.tally import NEGLIGIBLE


@dataclass(eq=False, repr=False, kw_only=True)
class BayesianSelector(SelectorMixin, AveragingEstimator):  # type: ignore[misc]
    """Keep the features that the chosen terms, `always` and the offset use.

    Parameters
    ----------
    rule : {"inclusion", "highest", "best", "recommended"}
        Choose the terms whose inclusion reaches the threshold, or those of the most probable
        model, of the best model for prediction, or of the recommended one.
    threshold : float
        The least inclusion. The default gives the median model's terms.
    family : str or object from `bayesift.families`, optional
        The default is "binomial" for two values of y, "multinomial" for text, and else "gaussian".
    terms, prior, model_prior, space, always, weights, frequencies, offset, missing, method, threads
        As for `BMARegressor`.
    errors, cluster, treatment
        As for `BMARegressor`.
    random_state : int, RandomState or None
        The seed of the fit.

    Attributes
    ----------
    terms_ : tuple of str
        The chosen terms.
    posterior_, inclusion_, n_features_in_, feature_names_in_
        As for `BMARegressor`.

    Examples
    --------
    >>> import bayesift as bs
    >>> hald = bs.datasets.load("hald")
    >>> BayesianSelector().fit(hald.drop(columns="y"), hald["y"]).get_feature_names_out().tolist()
    ['x1', 'x2']
    """

    rule: str = "inclusion"
    threshold: float = 0.5

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any, **options: Any) -> Self:
        """Weigh the models, and choose. `options` are further keywords of `bayesift.fit`."""
        check_choice("rule", self.rule, ("inclusion", "highest", "best", "recommended"))
        check_number("threshold", self.threshold, below=1)
        if self.treatment is not None and self.rule != "inclusion":
            raise InputError("With treatment, only rule='inclusion' keeps the confounders.")
        kind = getattr(y, "dtype", None)
        frame, y = self._read(X, y)
        codes, values = pd.factorize(y, sort=True)
        usual = "multinomial" if isinstance(values[0], str) else "gaussian"
        family = self.family or ("binomial" if len(values) == 2 else usual)
        if len(values) == 2 and (family == "binomial" or isinstance(family, Binomial)):
            # Which class is the event matters only to an asymmetric link.
            y = y if {"event", "trials"} & options.keys() else np.where(codes < 0, np.nan, codes)
        elif (family == "ordinal" or isinstance(family, Ordinal)) and hasattr(kind, "ordered"):
            y = pd.Categorical(y, dtype=kind)
        self._fit(frame, y, family, options)
        self.terms_ = self._chosen()
        return self

    def transform(self, X: Any) -> Any:
        """The kept features. With a factor among them they are a pandas frame, to keep types."""
        if hasattr(X, "columns") and any(self._inputs().values()):
            return self._new(X).loc[:, self.get_support()]
        return super().transform(X)

    def _chosen(self) -> tuple[str, ...]:
        post = self.posterior_
        if self.rule == "inclusion":
            shares = post.inclusion if self.treatment is None else post.confounders["adjusted"]
            return tuple(shares.index[shares >= self.threshold - NEGLIGIBLE])
        return getattr(post, f"{self.rule}_model").terms

    def _inputs(self) -> dict[str, tuple[str, ...]]:
        """The kept features, each with its levels if it has any."""
        check_is_fitted(self)
        post = self.posterior_
        return post._problem.design.inputs(post._numbers(self.terms_))

    def _get_support_mask(self) -> Bools:
        used = self._inputs()
        return np.array([name in used for name in self._feature_names()])
