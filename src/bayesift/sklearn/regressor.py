"""Model averaging as a regressor."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin

from bayesift.arrays import Floats
from bayesift.errors import InputError
from bayesift.families.categorical import Categorical
from bayesift.sklearn.base import LinearEstimator


class BMARegressor(RegressorMixin, LinearEstimator):  # type: ignore[misc]
    """Predict with the average of all regression models that the features can form.

    Parameters
    ----------
    terms : str
        The right side of a formula. The default is every feature. Those of an array are named
        x0, x1 and so on. Text and categorical columns of a frame are factors.
    family : str or object from `bayesift.families`, optional
        The default is "gaussian".
    prior, model_prior, space, always, missing, imputations, errors, method, threads
        As for `bayesift.fit`.
    weights, frequencies, offset, cluster, treatment : str, optional
        As for `bayesift.fit`. They name columns of X, so they follow its rows into every split.
    random_state : int, RandomState or None
        The seed of the fit.

    Attributes
    ----------
    posterior_ : Posterior
        The whole result.
    inclusion_ : pandas.Series
        By term.
    coef_, intercept_
        The averaged coefficients, where every term is a numeric feature.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import bayesift as bs
    >>> hald = bs.datasets.load("hald")
    >>> model = BMARegressor().fit(hald.drop(columns="y"), hald["y"])
    >>> model.posterior_.median_model.terms
    ('x1', 'x2')
    """

    def fit(self, X: Any, y: Any, **options: Any) -> Self:
        """Weigh the models. `options` are further keywords of `bayesift.fit`."""
        if self.family in ("ordinal", "multinomial") or isinstance(self.family, Categorical):
            raise InputError(f"family={self.family!r} predicts labels. Use BMAClassifier.")
        frame, y = self._read(X, y)
        self._fit(frame, y, self.family or "gaussian", options)
        return self

    def predict(self, X: Any) -> Floats:
        """The mean response, averaged over the models."""
        new = self._new(X)
        return self.posterior_.predict(new).to_numpy(np.float64, copy=True)

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str | None = None
    ) -> pd.DataFrame:
        """As `Posterior.predict_interval`."""
        new = self._new(X)
        return self.posterior_.predict_interval(new, level, kind)

    @property
    def coef_(self) -> Floats:
        """The averaged coefficient of each feature."""
        return self._coefficients()[1][0]

    @property
    def intercept_(self) -> float:
        """The averaged intercept."""
        return float(self._coefficients()[0][0])
