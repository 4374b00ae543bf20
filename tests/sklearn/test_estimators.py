import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import make_regression
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from trial import trial

import bayesift as bs
from bayesift.sklearn import BayesianSelector, BMAClassifier, BMARegressor

ESTIMATORS = [BMARegressor(), BMAClassifier(), BayesianSelector()]


@pytest.mark.filterwarnings("ignore:No features were selected", "ignore:.*trace of noise")
@parametrize_with_checks(ESTIMATORS)
def test_the_conventions_of_scikit_learn(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Without it one check skips itself.
    check(estimator)


@pytest.mark.filterwarnings("ignore:No features were selected")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_its_conventions_for_feature_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, np.asarray])
def test_the_regressor_is_the_fit(hald, convert):
    x, post = convert(hald.drop(columns="y")), bs.fit("y ~ .", hald)
    model = BMARegressor().fit(x, hald.y)
    assert model.inclusion_.tolist() == post.inclusion.tolist()
    assert model.predict(x) == pytest.approx(post.predict())
    assert model.intercept_ + np.asarray(x) @ model.coef_ == pytest.approx(post.predict())
    assert model.predict_interval(x).upper.tolist() == pytest.approx(post.predict_interval().upper)


def test_factors_terms_and_the_keywords_of_fit_pass_through(tmp_path):
    data = trial().set_axis([7] * 80)
    x, terms = data[["a", "g", "y", "exposure", "size"]], "a * g + y"
    options = {"family": "poisson", "offset": "log(exposure)", "frequencies": "size"}
    model = BMARegressor(terms=terms, **options).fit(x, data.visits, checkpoint=tmp_path / "run")
    assert model.predict(x) == pytest.approx(bs.fit(f"visits ~ {terms}", data, **options).predict())
    assert (tmp_path / "run").exists()
    assert not hasattr(model, "coef_")


def test_coefficients_line_up_with_the_features(hald):
    x = hald.drop(columns="y")
    x.insert(0, "constant", 1.0)
    model = BMARegressor(always="x3").fit(x, hald.y)
    assert model.coef_[0] == 0
    assert model.intercept_ + x.to_numpy() @ model.coef_ == pytest.approx(model.predict(x))
    assert SelectFromModel(model, prefit=True, threshold=1).get_support().argmax() == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_noise_free_data_give_the_true_coefficients_and_a_warning(dtype):
    x, y, true = make_regression(40, 5, n_informative=2, coef=True, random_state=0)
    with pytest.warns(UserWarning, match="exact linear function"):
        model = BMARegressor().fit(x.astype(dtype), y)
    assert model.coef_ == pytest.approx(true, abs=1e-3)
    assert ((model.inclusion_ > 0.5) == (true != 0)).all()


def test_the_classifier_is_the_binomial_fit():
    data, family = trial(), bs.families.Binomial("cloglog")
    model = BMAClassifier(family=family).fit(x := data[["a", "g"]], data.cured)
    ill = bs.fit("cured ~ a + g", data, family=family, event="ill").predict()
    assert model.classes_.tolist() == ["cured", "ill"]
    assert model.predict_proba(x)[:, 1] == pytest.approx(ill)
    assert model.predict(x).tolist() == np.where(ill > 0.5, "ill", "cured").tolist()


def test_the_classifier_refuses_an_event_that_would_swap_its_classes():
    data = trial()
    with pytest.raises(bs.InputError, match="Leave out event"):
        BMAClassifier().fit(data[["a"]], data.cured == "ill", event=0)


def test_an_incomplete_row_gets_no_class():
    data = trial()
    data.loc[0, "a"] = np.nan
    model = BMAClassifier(missing="drop").fit(x := data[["a"]], data.cured)
    assert np.isnan(model.predict_proba(x)).sum() == 2
    with pytest.raises(bs.InputError, match="missing values in 1 of"):
        model.predict(x)


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, ["x1", "x2"]),
        ({"threshold": 0.4}, ["x1", "x2", "x4"]),  # BayesVarSel gives x4 0.415.
        ({"rule": "highest"}, ["x1", "x2"]),
        ({"terms": "log(x2) + x1", "always": "x3"}, ["x1", "x2", "x3"]),
    ],
)
def test_the_selector_keeps_the_columns_of_the_chosen_terms(hald, options, kept):
    selector = BayesianSelector(**options).set_output(transform="pandas")
    assert selector.fit_transform(hald.drop(columns="y"), hald.y).equals(hald[kept])


def test_the_selector_takes_two_labels_and_factors():
    data = trial(400)
    selector = BayesianSelector(rule="best").fit(data[["a", "g", "c"]], data.cured)
    post = bs.fit("cured ~ a + g + c", data, family="binomial", event="ill")
    assert selector.inclusion_.tolist() == pytest.approx(post.inclusion.tolist())
    assert tuple(selector.get_feature_names_out()) == post.best_model.terms


def test_a_grid_search_over_priors_in_a_pipeline():
    data = trial()
    x, priors = data[["a", "b", "c"]], [bs.priors.GPrior(0.01), bs.priors.Robust()]
    pipeline = make_pipeline(StandardScaler(), BMARegressor()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"bmaregressor__prior": priors}, cv=KFold(3)).fit(x, data.y)
    assert search.best_params_ == {"bmaregressor__prior": priors[1]}
    assert search.best_estimator_[-1].posterior_.median_model.terms == ("a",)
    assert make_pipeline(BayesianSelector(), LinearRegression()).fit(x, data.y)[-1].rank_ == 1


def test_sample_weight_and_a_wrong_family_are_explained(hald):
    with pytest.raises(bs.InputError, match="frequencies= if it counts rows"):
        BMARegressor().fit(hald[["x1"]], hald.y, sample_weight=np.ones(13))
    with pytest.raises(bs.InputError, match="must be Binomial"):
        BMAClassifier(family="poisson").fit(hald[["x1"]], hald.y > 90)


def test_everything_else_works_without_the_extra():
    code = "import sys; sys.modules['sklearn'] = None\nfrom bayesift import *\n"
    code += "import bayesift; bayesift.sklearn"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.endswith("needs scikit-learn: pip install 'bayesift[sklearn]'\n")


@pytest.mark.parametrize("levels", [[1, 2, 3], ["n", "s", "e"]])
def test_a_factor_is_still_a_factor_after_the_selector(levels):
    rng = np.random.default_rng(0)
    codes, a = rng.integers(0, 3, 90), rng.normal(size=90)
    X = pd.DataFrame({"a": a, "region": pd.Categorical.from_codes(codes, levels)})
    y = a + 4 * (codes == 1) + rng.normal(size=90)
    pipeline = make_pipeline(BayesianSelector(), BMARegressor()).fit(X, y)
    alone = BMARegressor().fit(X, y, sample_weight=None)
    np.testing.assert_allclose(pipeline.predict(X), alone.predict(X))
