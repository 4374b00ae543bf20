"""The classifier with more than two classes."""

import numpy as np
import pandas as pd
import pytest
from naive_categorical import simulate
from sklearn.linear_model import LogisticRegression

import bayesift as bs
from bayesift.sklearn import BayesianSelector, BMAClassifier, BMARegressor

DATA = simulate(300, 3)
X, LEVELS = DATA[["a", "b", "z"]], ["low", "mid", "high"]
ORDERED = pd.Series(pd.Categorical.from_codes(DATA.y, LEVELS, ordered=True))


@pytest.mark.parametrize("family", [None, "ordinal"])
def test_its_probabilities_are_the_fits_in_the_order_of_its_classes(family):
    model = BMAClassifier(family=family).fit(X, ORDERED)
    post = bs.fit("y ~ .", X.assign(y=ORDERED), family=family or "multinomial")
    assert model.classes_.tolist() == sorted(LEVELS)
    np.testing.assert_allclose(model.predict_proba(X), post.predict()[sorted(LEVELS)])
    assert model.predict(X).tolist() == post.predict().idxmax(axis=1).tolist()


def test_its_coefficients_are_laid_out_as_scikit_learns():
    model = BMAClassifier(prior=bs.priors.BIC(), space=bs.spaces.Listed([[*X]])).fit(X, ORDERED)
    peer = LogisticRegression(C=np.inf, tol=1e-9).fit(X, ORDERED)
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=0.03)
    np.testing.assert_allclose(model.intercept_, peer.intercept_, atol=0.03)
    ordinal = BMAClassifier(family="ordinal").fit(X, DATA.y)
    assert (ordinal.coef_.shape, ordinal.intercept_.shape) == ((1, 3), (2,))


def test_a_class_that_loses_all_its_rows_gets_no_probability():
    y = DATA.y.mask(DATA.index == 0, -1)
    model = BMAClassifier(missing="drop").fit(X.mask(y == -1), y)
    probabilities = model.predict_proba(X)
    assert not probabilities[:, 0].any()
    np.testing.assert_allclose(probabilities[:, 1:], model.posterior_.predict(X))


@pytest.mark.parametrize(
    ("family", "message"), [("ordinal", "no order"), ("binomial", "3 classes")]
)
def test_a_family_that_does_not_suit_text_is_refused(family, message):
    with pytest.raises(bs.InputError, match=message):
        BMAClassifier(family=family).fit(X, ORDERED.astype(str))


def test_the_regressor_refuses_labels():
    with pytest.raises(bs.InputError, match="Use BMAClassifier"):
        BMARegressor(family="ordinal").fit(X, DATA.y)


@pytest.mark.parametrize("family", [None, "ordinal"])
def test_the_selector_takes_labels(family):
    assert BayesianSelector(family=family).fit(X, ORDERED).terms_ == ("a", "z")
