"""Model averaging as a classifier."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.multiclass import check_classification_targets

from bayesift.arrays import Floats
from bayesift.design.frames import categorical, find_levels, label_of
from bayesift.errors import InputError, listing
from bayesift.families import Binomial, Multinomial, Ordinal
from bayesift.families.base import Family
from bayesift.sklearn.base import LinearEstimator


def _classes(y: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """The sorted classes, and each row's position among them."""
    assert_all_finite(y, input_name="y")
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) == 1:
        raise InputError("y has only one class, so there is nothing to tell apart.")
    return classes, codes


def _labels(classes: NDArray[Any], codes: NDArray[Any], given: Any) -> pd.Categorical:
    """y as a response of labels. It is ordered if it came so, or holds numbers."""
    names = [*map(label_of, classes)]
    if len({*names} - {""}) < len(names):
        raise InputError(f"Some classes are blank, or differ only in spaces: {listing(classes)}.")
    labels = categorical(codes, names)
    if getattr(kind := getattr(given, "dtype", None), "ordered", False):
        return labels.set_categories([*map(label_of, kind.categories)], ordered=True)  # type: ignore[union-attr]
    return labels if isinstance(classes[0], str) else labels.as_ordered()


class BMAClassifier(ClassifierMixin, LinearEstimator):  # type: ignore[misc]
    """Tell classes apart with the average of all logistic models of the features.

    Parameters
    ----------
    family : str, Binomial, Multinomial or Ordinal, optional
        By default binomial for two classes, and multinomial for more. An ordinal y holds numbers,
        or is an ordered pandas categorical.
    terms, prior, model_prior, space, always, frequencies, offset, missing, method, threads
        As for `BMARegressor`.
    errors, cluster, treatment
        As for `BMARegressor`.
    random_state : int, RandomState or None
        The seed of the fit.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    posterior_ : Posterior
        The whole result, in which a binomial event is ``classes_[1]``.
    coef_, intercept_ : ndarray
        The averaged coefficients. A multinomial's have a row for each class, and sum to 0.
    inclusion_, n_features_in_, feature_names_in_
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
        tags.classifier_tags.multi_class = not self._is(Binomial)
        return tags

    def _is(self, *kinds: type[Family]) -> bool:
        return self.family in [kind.name for kind in kinds] or isinstance(self.family, kinds)

    def fit(self, X: Any, y: Any, **options: Any) -> Self:
        """Weigh the models. `options` are further keywords of `bayesift.fit`."""
        if not (self.family is None or self._is(Binomial, Multinomial, Ordinal)):
            raise InputError(
                "A classifier's family must be Binomial(), Multinomial() or Ordinal(), not "
                f"{self.family!r}."
            )
        if options.get("event") is not None:
            raise InputError("A classifier's event is always classes_[1]. Leave out event=.")
        frame, values = self._read(X, y)
        self.classes_, codes = _classes(values)
        if (count := len(self.classes_)) > 2 and self._is(Binomial):
            raise InputError(
                f"Only binary classification is supported by the binomial family. y has {count} "
                "classes: leave out family, or use family='ordinal' if they have an order."
            )
        if count == 2 and (self.family is None or self._is(Binomial)):
            self._fit(frame, codes, self.family or "binomial", options)
        else:
            labels = _labels(self.classes_, codes, y)
            self._fit(frame, labels, self.family or "multinomial", options)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Rows by classes: the probabilities, averaged over the models."""
        new = self._new(X)
        means = self.posterior_.predict(new).to_numpy().clip(0, 1)
        return np.column_stack([1 - means, means]) if means.ndim == 1 else self._by_class(means)

    def _by_class(self, values: Floats) -> Floats:
        """From a column for each of the fit's labels. A class that lost all its rows gets 0."""
        labels = self.posterior_._problem.design.response.classes
        places = find_levels([*map(label_of, self.classes_)], labels)
        return np.column_stack([values, 0 * values[:, 0]])[:, places]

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
        """The averaged coefficient of each feature: one row, or one for each unordered class."""
        return self._linear()[1]

    @property
    def intercept_(self) -> Floats:
        """The averaged intercept of each of those rows, or minus each ordinal threshold."""
        return self._linear()[0]

    def _linear(self) -> tuple[Floats, Floats]:
        intercepts, slopes = self._coefficients()
        if isinstance(self.posterior_._problem.settings.family, Ordinal):
            return -intercepts, slopes
        if len(slopes) == 1:
            return intercepts, slopes
        logits = np.insert(np.column_stack([intercepts, slopes]), 0, 0.0, axis=0)
        centred = self._by_class((logits - logits.mean(axis=0)).T).T
        return centred[:, 0], centred[:, 1:]
