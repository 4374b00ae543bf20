"""Model averaging as a classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.multiclass import check_classification_targets

from bayesift.arrays import Floats
from bayesift.errors import InputError
from bayesift.families import Binomial
from bayesift.sklearn.base import LinearEstimator


def _two_classes(y: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """The classes in order, and whether each row has the second."""
    assert_all_finite(y, input_name="y")
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) == 1:
        raise InputError("y has only one class, so there is nothing to tell apart.")
    if len(classes) > 2:
        raise InputError(
            f"Only binary classification is supported. y has {len(classes)} classes: wrap the "
            "classifier in sklearn.multiclass.OneVsRestClassifier."
        )
    return classes, codes


class BMAClassifier(ClassifierMixin, LinearEstimator):  # type: ignore[misc]
    """Tell two classes apart with the average of all binomial models of the features.

    Parameters
    ----------
    family : Binomial, optional
        For another link than the logit.
    terms, prior, model_prior, space, always, frequencies, offset, missing, method, threads
        As for `BMARegressor`.
    errors, cluster
        As for `BMARegressor`.
    random_state : int, RandomState or None
        The seed of the fit.

    Attributes
    ----------
    classes_ : ndarray
        The two labels, in order.
    posterior_ : Posterior
        The whole result, in which the event is ``classes_[1]``.
    inclusion_, coef_, intercept_, n_features_in_, feature_names_in_
        As for `BMARegressor`.

    Examples
    --------
    >>> import bayesift as bs
    >>> pima = bs.datasets.load("pima")
    >>> model = BMAClassifier().fit(pima[["glu", "bp"]], pima["type"])
    >>> model.posterior_.median_model.terms
    ('glu',)
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, **options: Any) -> Self:
        """Weigh the models. `options` are further keywords of `bayesift.fit`."""
        if not (self.family in (None, "binomial") or isinstance(self.family, Binomial)):
            raise InputError(f"A classifier's family must be Binomial(), not {self.family!r}.")
        if options.get("event") is not None:
            raise InputError("A classifier's event is always classes_[1]. Leave out event=.")
        frame, y = self._read(X, y)
        self.classes_, events = _two_classes(y)
        self._fit(frame, events, self.family or "binomial", options)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Rows by classes: the probabilities, averaged over the models."""
        new = self._new(X)
        event = np.clip(self.posterior_.predict(new).to_numpy(), 0, 1)
        return np.column_stack([1 - event, event])

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of those probabilities."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The more probable class."""
        probabilities = self.predict_proba(X)
        if incomplete := int(np.isnan(probabilities[:, 0]).sum()):
            raise InputError(
                f"X has missing values in {incomplete:,} of its rows, which so have no class. "
                "Fill them in, or use predict_proba, which gives NaN."
            )
        return self.classes_[probabilities.argmax(axis=1)]

    @property
    def coef_(self) -> Floats:
        """The averaged coefficient of each feature, as one row."""
        return self._coefficients()[1][None]

    @property
    def intercept_(self) -> Floats:
        """The averaged intercept, as one entry."""
        return np.array([self._coefficients()[0]])
