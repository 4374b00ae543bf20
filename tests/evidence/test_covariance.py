"""Random intercepts and autocorrelation, against a slow twin and against R."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from naive_dependence import Twin, panel
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter

import bayesift as bs
from bayesift.errors import InputError

TERMS = "y ~ x0 + x1 + x2 + "
PLAIN = {"prior": bs.priors.GPrior(), "model_prior": bs.model_priors.Uniform()}
FORMS = {
    "(1 | g)": {"group": "g"},
    "ar1(day)": {"time": "day"},
    "ar1(t | g)": {"time": "t", "series": "g"},
    "(1 | g) + ar1(t | g)": {"group": "g", "time": "t", "series": "g", "count": 30},
    "(1 | t) + ar1(t | g)": {"group": "t", "time": "t", "series": "g", "count": 30},
}


def dummies(labels):
    return np.c_[np.ones(len(labels)), pd.get_dummies(labels, drop_first=True, dtype=float)]


def assert_agrees(post, twin):
    assert_allclose(post.inclusion, twin.inclusion, atol=1e-4)
    assert_allclose(post.coefficients["mean"], twin.coefficients, atol=1e-4)
    for model, log in twin.log_marginals.items():
        expected = log - twin.log_marginals[()]
        assert post.model(model).log_bayes_factor == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize(("form", "is_weighted"), list(zip(FORMS, [1, 0, 1, 1, 0], strict=True)))
def test_the_posterior_is_the_twins(form, is_weighted):
    data = panel(1)
    options, own = ({"weights": "w", "offset": "o"}, {"w": data.w, "o": data.o})
    post = bs.fit(TERMS + form, data, **PLAIN, **options if is_weighted else {})
    twin = Twin(data, **FORMS[form], **own if is_weighted else {})
    assert_agrees(post, twin)
    found = post.variance_components
    limits = found.loc["residual sd", ["lower", "upper"]]
    assert_allclose([*map(twin.below, limits)], [0.025, 0.975], atol=2e-3)
    if "group sd" in found.index:
        limit = found.loc["group sd", "upper"]
        assert twin.below(limit, twin.points.ratio**0.5) == pytest.approx(0.975, abs=3e-3)
    if "autocorrelation" in found.index:
        assert found["mean"]["autocorrelation"] == pytest.approx(
            twin.mean(twin.points.rho), abs=3e-3
        )


@pytest.mark.parametrize(
    ("form", "factor"), [("ar1(t | g)", "g"), ("ar1(t | g)", "t"), ("(1 | g)", "t")]
)
def test_fixed_effects(form, factor):
    data = panel(2)
    post = bs.fit(TERMS + form, data, always=[f"C({factor})", "o"], **PLAIN)
    g = len(data) - data[factor].nunique() + 1  # Fixed effects come off n.
    twin = Twin(data, **FORMS[form], base=np.c_[dummies(data[factor]), data.o], g=g)
    assert_agrees(post, twin)


@pytest.mark.parametrize(
    "shape", [{"group_sd": 0}, {"group_sd": 30}, {"groups": 3}, {"groups": 30, "size": 2}]
)
def test_extreme_groups(shape):
    data = panel(3, rho=0, **shape)
    assert_agrees(bs.fit(TERMS + "(1 | g)", data, **PLAIN), Twin(data, group="g", count=400))


@pytest.mark.parametrize("rho", [-0.9, 0.999])
def test_extreme_autocorrelation(rho):
    data = panel(4, rho=rho, group_sd=0)
    twin = Twin(data, time="t", series="g", count=400)
    assert_agrees(bs.fit(TERMS + "ar1(t | g)", data, **PLAIN), twin)


@pytest.mark.parametrize("form", ["(1 | g)", "ar1(t | g)", "(1 | t) + ar1(t | g)"])
def test_intervals_for_known_and_unseen_groups(form):
    data, x, group = panel(5), np.array([1.0, -2.0, 0.5]), FORMS[form].get("group")
    post, twin = bs.fit(TERMS + form, data, **PLAIN), Twin(data, **FORMS[form])

    def row(label, values=x):
        return dict(zip(twin.names, values, strict=True)) | {"g": label, "t": label}

    for label in (2, 99):
        for kind, error in (("mean", 0), ("observation", 1)):
            expected = twin.interval(x, 1, {label: 1} if group else {}, error)
            assert_allclose(
                post.predict_interval(row(label), kind=kind).iloc[0], expected, atol=1e-3
            )
    for a, b, shares in [(2, 3, {2: 1, 3: -1}), (99, 99, {}), (99, 2, {99: 1, 2: -1})]:
        expected = twin.interval(x, 0, shares if group else {})
        assert_allclose(post.contrast(row(a), row(b, 0 * x)), expected, atol=1e-3)


def test_a_ratio_carries_the_groups_effects():
    data = panel(6).assign(amount=lambda d: np.exp(d.y))
    post = bs.fit("log(amount) ~ x0 + x1 + (1 | g)", data)
    for labels in [(1, 2), (1, "new"), ("new", "new")]:
        a, b = ({"x0": j, "x1": 0, "g": label} for j, label in enumerate(labels))
        ratio, difference = post.contrast(a, b, "ratio"), post.contrast(a, b)
        assert_allclose(np.log(ratio[1:]), difference[1:], atol=0.05)


def test_frequencies_are_repeated_rows():
    data = panel(7).assign(f=lambda d: 1 + d.t % 3)
    grouped = bs.fit(TERMS + "(1 | g)", data, frequencies="f")
    written = bs.fit(TERMS + "(1 | g)", data.loc[data.index.repeat(data.f)])
    assert_allclose(grouped.coefficients, written.coefficients, atol=1e-5)


def test_units_of_time_and_of_the_data_do_not_matter():
    data, formula = panel(8), TERMS + "ar1(t | g) + (1 | g)"
    other = data.assign(t=1960 + 5 * data.t, y=1e6 + data.y / 100, x0=data.x0 + 1e6, w=data.w * 1e4)
    expected = bs.fit(formula, data, weights="w").inclusion
    assert_allclose(bs.fit(formula, other, weights="w").inclusion, expected, atol=1e-5)


def large(seed=0, groups=2000, size=8):
    rng = np.random.default_rng(seed)
    g, t = np.divmod(np.arange(groups * size), size)
    x = rng.normal(size=(len(g), 2)) + rng.normal(size=(groups, 2))[g]
    errors = lfilter([1], [1, -0.6], rng.normal(size=(groups, 40)))[:, -size:].ravel()
    y = 1 + x @ [0.5, -2] + 1.5 * rng.normal(size=groups)[g] + errors
    return pd.DataFrame({"y": y, "a": x[:, 0], "b": x[:, 1], "g": g, "t": t})[
        rng.random(len(g)) < 0.8
    ]


# By REML on `large()`: estimates, standard errors, and the variance components.
FROM_R = {
    # lme4 1.1.31
    ("a + b", "(1 | g)"): (
        [1.03006, 0.516506, -1.97934],
        [0.038706, 0.0098708, 0.0098122],
        [1.0638, 1.6777],
    ),
    # lme4 1.1.31
    ("a", "(1 | g)"): ([1.02679, 0.523384], [0.061365, 0.020239], [2.2463, 2.593]),
    # nlme::gls 3.1.162
    ("a + b", "ar1(t | g)"): (
        [1.02676, 0.523383, -1.98875],
        [0.035935, 0.0078922, 0.00779],
        [1.9957, 0.8464],
    ),
    # nlme::lme
    ("a + b", "(1 | g) + ar1(t | g)"): (
        [1.02822, 0.521993, -1.98675],
        [0.038596, 0.0081705, 0.0080741],
        [1.2875, 1.5197, 0.62284],
    ),
}


@pytest.mark.parametrize(("terms", "form"), FROM_R)
def test_one_model_agrees_with_r(terms, form):
    model = bs.fit(f"y ~ a + b + {form}", large()).model(terms.split(" + "))
    estimates, errors, components = FROM_R[terms, form]
    assert (abs(model.coefficients["mean"] - estimates) < 0.05 * np.array(errors)).all()
    assert_allclose(model.coefficients["sd"], errors, rtol=5e-3)
    assert_allclose(model.variance_components["mean"], components, rtol=2e-3)


def far_apart(p, groups=10_000):
    """x0 explains the groups and x1 the rows, and either alone is about as good."""
    rng, g = np.random.default_rng(0), np.arange(2 * groups) // 2
    x = rng.normal(size=(len(g), p))
    x[:, 0] = x[2 * g, 0]
    y = 3 * x[:, 0] + 0.7 * x[:, 1] + rng.normal(size=groups)[g] + rng.normal(size=len(g))
    return pd.DataFrame(x).add_prefix("x").assign(y=y, g=g)


@pytest.mark.parametrize("method", [bs.methods.Enumerate(), bs.methods.Sample()])
def test_trees_and_samplers_find_variances_far_from_the_bases(method):
    data = far_apart(13)
    post = bs.fit("y ~ . + (1 | g)", data, method=method)
    every = [[f"x{j}" for j in range(13) if j < 2 or i >> (j - 2) & 1] for i in range(2048)]
    priors = [1 / math.comb(13, len(terms)) for terms in every]  # BetaBinomial(1, 1)
    listed = bs.fit("y ~ . + (1 | g)", data, space=bs.spaces.Listed(every, probabilities=priors))
    assert_allclose(post.inclusion, listed.inclusion, atol=1e-5 + 4 * post.inclusion_error.max())
    assert_allclose(post.variance_components["mean"], 1, atol=0.03)
    assert post.model([]).variance_components["mean"]["group sd"] == pytest.approx(10**0.5, 0.03)
    assert post.recommended_model.terms == ("x0", "x1")


def test_the_tree_covers_likely_models_whose_variances_differ():
    data, space = far_apart(100, 500), bs.spaces.Subsets(max_size=1)
    gap = np.diff(bs.fit("y ~ . + (1 | g)", data, space=space).models.log_bayes_factor[:2])[0]
    assert gap < -100
    rivals = bs.model_priors.Bernoulli(dict.fromkeys(data.columns[:100], 0.5) | {"x0": np.exp(gap)})
    problem = bs.fit("y ~ . + (1 | g)", data, space=space, model_prior=rivals)._problem
    models = bs.model_list.ModelList.of([[0], [1]])
    at_nodes = [w + part.log_bayes_factors(models) for w, part in problem.evidence.parts]
    exact = problem.evidence.log_bayes_factors(models)
    assert_allclose(np.logaddexp.reduce(at_nodes), exact, atol=1e-4)


@pytest.mark.parametrize(
    "prior", [bs.priors.BIC(), bs.priors.Independent(1.0), bs.priors.EmpiricalBayes("global")]
)
def test_other_priors(prior):
    post = bs.fit(TERMS + "(1 | g)", panel(9, groups=40, rho=0), prior=prior)
    assert post.median_model.terms == ("x0",)
    assert_allclose(post.variance_components["mean"], 1, atol=0.25)


def test_a_fit_runs_again_where_the_pilot_missed_likely_models(tmp_path):
    """As many columns as degrees of freedom within groups give many modes."""
    rng, g = np.random.default_rng(1), np.arange(40) // 2
    x = rng.normal(size=(40, 20))
    y = x.sum(axis=1) / 2 + 3 * rng.normal(size=20)[g] + rng.normal(size=40)
    data = pd.DataFrame(x).add_prefix("x").assign(y=y, g=g)
    post, resumed = (bs.fit("y ~ . + (1 | g)", data, checkpoint=tmp_path / "run") for _ in range(2))
    evidence, sample = post._problem.evidence, post._distribution.representatives
    pooled = [w + part.log_bayes_factors(sample.models) for w, part in evidence.parts]
    missed = np.expm1(evidence.log_bayes_factors(sample.models) - np.logaddexp.reduce(pooled))
    assert np.exp(sample.log_weights) @ missed < 1e-4
    assert resumed.inclusion.equals(post.inclusion)


def test_more_columns_than_rows():
    data = panel(10, groups=15, p=150).drop(columns=["t", "day", "w", "o"])
    found = bs.search("y ~ . + (1 | g)", data.assign(y=data.y + 2 * data.x0))
    assert found.highest_model.terms == ("x0",)


@pytest.mark.parametrize("form", ["(1 | g)", "ar1(t | g)"])
def test_saving_choice_and_the_report(form, tmp_path):
    data = panel(11).assign(g=lambda d: "firm " + d.g.astype(str))
    post = bs.fit(TERMS + form, data)
    post.save(tmp_path / "fit.bayesift")
    for again in (bs.load(tmp_path / "fit.bayesift"), pickle.loads(pickle.dumps(post))):
        assert str(again) == str(post)
        assert again.predict(data).equals(post.predict(data))
    assert form in str(post).split("Notes")[1]
    assert post.best_model.risk == pytest.approx(post.models.risk.min())
    assert "x0" in post.choose(at=data[:9]).terms
    assert "x0" in post.choose("log", at=data[:2]).terms
    post.report(tmp_path / "report.html")
    assert "The residual sd is" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_residual_sd_of_a_plain_fit_has_its_textbook_interval():
    data = panel(12)
    model = bs.fit("y ~ x0 + x1", data, prior=bs.priors.BIC()).model("x0")
    rss = np.polyfit(data.x0, data.y, 1, full=True)[1][0]
    expected = np.sqrt(rss / stats.chi2.ppf([0.975, 0.025], len(data) - 2))
    assert_allclose(model.variance_components.iloc[0, 2:], expected, rtol=2e-4)


@pytest.mark.parametrize(
    ("form", "change", "options", "message"),
    [
        ("(x0 | g)", {}, {}, "random slopes"),
        ("(1 + x0 | g)", {}, {}, "random slopes"),
        ("(1 | g) + (1 | t)", {}, {}, "only one random intercept"),
        ("(1 | g/t)", {}, {}, "one column's name"),
        ("(1 | h)", {}, {}, "no column 'h'"),
        ("x0:(1 | g)", {}, {}, "to the other terms with"),
        ("1 | g", {}, {}, "to the other terms with"),
        ("ar1()", {}, {}, "one column's name"),
        ("ar1(t | g) + ar1(day)", {}, {}, "only one ar1"),
        ("(1 | g)", {"g": lambda d: d.g.where(d.g > 0)}, {}, "missing in .* 'g'"),
        ("(1 | day)", {}, {}, "has one row"),
        ("(1 | g)", {"g": "a"}, {}, "only one group"),
        ("(1 | g)", {}, {"always": "C(g)"}, "always gives each group an effect"),
        ("(1 | g)", {"y": lambda d: d.g**2}, {}, "constant or fitted exactly"),
        ("ar1(day)", {"y": lambda d: d.t}, {"family": "poisson"}, "cluster="),
        ("(1 | g)", {}, {"prior": bs.priors.IntrinsicBayesFactor()}, "independent rows"),
        ("(1 | g)", {}, {"method": bs.methods.Certify()}, r"no bounds for \(1 \| g\)"),
        ("ar1(t)", {}, {}, r"time is repeated .* ar1\(t \| group\)"),
        ("ar1(t | g)", {"t": lambda d: d.t // 2}, {}, "time is repeated"),
        ("ar1(day)", {"f": 2}, {"frequencies": "f"}, "time is repeated"),
        ("ar1(day)", {"day": lambda d: 86_400 * d.day + d.t}, {}, "larger units"),
        ("ar1(w)", {}, {}, "whole numbers"),
        ("ar1(day)", {"day": lambda d: pd.to_datetime(d.day, unit="D")}, {}, "Number the periods"),
        ("ar1(t | day)", {}, {}, "has two rows"),
    ],
)
def test_refusals(form, change, options, message):
    with pytest.raises(InputError, match=message):
        bs.fit(TERMS + form, panel(13).assign(**change), **options)
