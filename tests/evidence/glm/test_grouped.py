"""Random intercepts in generalised linear models."""

import pickle

import numpy as np
import pandas as pd
import pytest
from naive_glmm import Twin, simulate
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesift as bs
from bayesift.errors import InputError
from bayesift.evidence.glm import grouped

FORMULA, MODELS = "y ~ a + b + (1 | group)", [(), ("a",), ("b",), ("a", "b")]
PAIRS = "binomial", 1000, 2, 2.5

# From lme4 1.1.31: glmer(y ~ a + b + (1 | group)) with nAGQ = 50, or 25 for the Poisson. Each has
# the estimates, their standard errors, the groups' sd, and the gain in log-likelihood.
GLMER = [
    (PAIRS, "binomial", [0.05355, 0.47413, -0.02075], [0.1032, 0.0787, 0.1047], 2.47815, 20.19042),
    (
        PAIRS,
        bs.families.Binomial("probit"),
        [0.03104, 0.27477, -0.01207],
        [0.05979, 0.04507, 0.06068],
        1.44039,
        20.21285,
    ),
    (
        ("poisson", 300, 5, 1.0),
        "poisson",
        [-0.00067, 0.50962, 0.40816],
        [0.06661, 0.0212, 0.06569],
        1.00157,
        326.96072,
    ),
]


@pytest.mark.parametrize(("data", "family", "estimates", "errors", "sd", "gain"), GLMER)
def test_one_model_agrees_with_adaptive_quadrature(data, family, estimates, errors, sd, gain):
    """For the pairs, glmer's Laplace approximation gives an sd of 1.94 and a slope of 0.43."""
    model = bs.fit(FORMULA, simulate(*data), family=family, prior=bs.priors.AIC()).model(["a", "b"])
    assert model.log_bayes_factor == pytest.approx(gain - 2, abs=2e-4)
    assert model.variance_components.loc["group sd", "mean"] == pytest.approx(sd, abs=1e-4)
    assert_allclose(model.coefficients["mean"], estimates, atol=1e-4)
    assert_allclose(model.coefficients["sd"], errors, rtol=1e-3)


def test_a_negative_binomial_agrees_with_glmer_nb():
    """That has only Laplace's method, which leaves its estimates 0.15 sd from the maximum."""
    data = simulate("negative_binomial", 200, 20, 0.7, intercept=2.0)
    post = bs.fit(FORMULA, data, family="negative_binomial", prior=bs.priors.AIC())
    model = post.model(["a", "b"])
    own, errors = model.coefficients, [0.05085, 0.01134, 0.04777]
    assert_allclose((own["mean"] - [1.97609, 0.50776, 0.30482]) / errors, 0, atol=0.2)
    assert_allclose(own["sd"], errors, rtol=0.005)
    assert_allclose(model.variance_components["mean"], [3.196458, 0.69901], rtol=0.005)


@pytest.mark.parametrize(
    "case", [("binomial", 30, 2, 2.5), ("negative_binomial", 10, 4, 0.7), ("gamma", 8, 4, 0.4)]
)
def test_bayes_factors_agree_with_the_twin(case):
    data = simulate(*case)
    post, twin = bs.fit(FORMULA, data, family=case[0]), Twin(case[0], data)
    logs = np.array([twin.laplace(terms)[0] for terms in MODELS])
    assert_allclose([post.model(m).log_bayes_factor for m in MODELS], logs - logs[0], atol=1e-4)


class Case:
    """A fit with the twin's importance sample. The last new row is of an unseen group."""

    def __init__(self, family, *shape):
        self.family, self.data = family, simulate(family, *shape)
        self.post, twin = bs.fit(FORMULA, self.data, family=family), Twin(family, self.data)
        b = [*self.data.groupby("group").b.first()[:3], 0]
        self.new = pd.DataFrame({"a": [0, 1, -1, 0.5], "b": b, "group": [0, 1, 2, 999], "y": 1})
        logs, draws, shares = zip(*(twin.sample(terms, 512) for terms in MODELS), strict=True)
        self.exact = special.softmax(logs + np.log([2, 1, 1, 2]))
        shares = [self.post.model(m).probability * s for m, s in zip(MODELS, shares, strict=True)]
        parts = [
            twin.predictors(*each, self.new) for each in zip(MODELS, draws, shares, strict=True)
        ]
        self.predictors, self.weights = np.concatenate(parts, axis=2).reshape(2, 4, -1)
        self.means = (special.expit if family == "binomial" else np.exp)(
            self.predictors.clip(max=9)
        )
        self.sds, self.shares = np.exp(np.concatenate([d[:, 0] for d in draws])), np.hstack(shares)


@pytest.fixture(scope="module", params=[("binomial", 30, 3, 2.0), ("poisson", 15, 4, 0.7)], ids=str)
def case(request):
    return Case(*request.param)


def below(values, weights, limits):
    return ((values <= np.c_[limits]) * weights).sum(axis=-1)


def check_predictions(post, case):
    found = post.predict_interval(case.new, kind="mean")
    assert_allclose(found["mean"], (case.means * case.weights).sum(axis=1), rtol=0.02)
    assert_allclose(below(case.means, case.weights, found["lower"]), 0.025, atol=0.008)
    assert_allclose(below(case.means, case.weights, found["upper"]), 0.975, atol=0.008)


def test_predictions_for_known_and_unseen_groups(case):
    check_predictions(case.post, case)
    each = case.means if case.family == "binomial" else stats.poisson.pmf(1, case.means)
    expected = np.log((each * case.weights).sum(axis=1))
    assert_allclose(case.post.log_predictive_density(case.new), expected, atol=0.03)


def test_draws_may_share_their_effects_posteriors_as_on_large_data(case, monkeypatch):
    monkeypatch.setattr(grouped, "_INTEGRATED_CELLS", 1)
    check_predictions(bs.fit(FORMULA, case.data, family=case.family), case)


def test_the_groups_sd(case):
    mean, _, *limits = case.post.variance_components.loc["group sd"]
    assert mean == pytest.approx(case.sds @ case.shares, rel=0.02)
    assert_allclose(below(case.sds, case.shares, limits), [0.025, 0.975], atol=0.008)


def test_reversible_jump_gives_the_exact_inclusion(case):
    post = bs.fit(FORMULA, case.data, family=case.family, method=bs.methods.ReversibleJump(8000))
    assert_allclose(post.inclusion, case.exact[[1, 2]] + case.exact[3], atol=0.03)


@pytest.mark.parametrize("method", [bs.methods.Sample(), bs.methods.MC3()], ids=repr)
def test_samplers(case, method):
    sampled = bs.fit(FORMULA, case.data, family=case.family, method=method)
    assert_allclose(sampled.inclusion, case.post.inclusion, atol=0.02)


@pytest.mark.parametrize("group", [3, "new"])
def test_an_effect_cancels_in_a_ratio_within_its_group(group):
    post = bs.fit(FORMULA, simulate("poisson", 20, 6, 1.0), family="poisson")
    one, zero = ({"a": [a], "b": [0], "group": [group]} for a in (1, 0))
    own = post.coefficients.loc["a", ["mean", "lower", "upper"]].to_numpy(float)
    assert_allclose(post.contrast(one, zero, scale="ratio"), np.exp(own), rtol=0.015)
    apart = post.contrast(one, zero | {"group": ["other"]}, scale="ratio")
    assert apart["upper"] / apart["lower"] > 10


def test_rows_may_be_grouped_by_trials_or_frequencies():
    data = simulate("binomial", 15, 12, 1.0).assign(a=lambda d: 1 * (d.a > 0))
    trials = data.groupby(["a", "b", "group"]).y.agg(y="sum", n="size").reset_index()
    counted = data.value_counts().reset_index()
    plain = bs.fit(FORMULA, data, family="binomial").inclusion
    for table, options in [(trials, {"trials": "n"}), (counted, {"frequencies": "count"})]:
        assert_allclose(bs.fit(FORMULA, table, family="binomial", **options).inclusion, plain, 1e-6)


def test_vast_counts_leave_a_normal_model_of_the_groups_rates():
    data = simulate("poisson", 30, 2, 1.0, intercept=20.0)
    model = bs.fit(FORMULA, data, family="poisson", prior=bs.priors.AIC(), always="a").model("b")
    rates = (np.log(data.y) - 0.5 * data.a).groupby(data.b).mean()
    line, squares, *_ = np.polyfit(rates.index, rates, 1, full=True)
    assert_allclose(model.coefficients["mean"].iloc[[2, 0]], line, atol=1e-4)
    gain = 15 * np.log(30 * rates.var(ddof=0) / squares[0])
    assert model.log_bayes_factor == pytest.approx(gain - 1, abs=1e-3)


def test_groups_that_do_not_differ_leave_the_plain_likelihood():
    data = simulate("binomial", 1, 40, 0.0)
    data = pd.concat([data.assign(group=group) for group in range(5)])
    plain, own = (
        bs.fit(formula, data, family="binomial", prior=bs.priors.BIC(), errors="classical")
        for formula in ("y ~ a", "y ~ a + (1 | group)")
    )
    assert own.model("a").log_bayes_factor == pytest.approx(plain.model("a").log_bayes_factor, 1e-6)


def test_a_term_that_describes_groups_is_recommended_though_their_effects_could_stand_in():
    post = bs.fit(FORMULA, simulate("poisson", 60, 10, 0.2, intercept=3.0), family="poisson")
    assert post.recommended_model.terms == ("a", "b")
    own = [((post.model(m).predict() - post.predict()) ** 2).sum() for m in MODELS]
    assert post.choose(at=simulate("poisson", 60, 10, 0.2)).terms == MODELS[np.argmin(own)]


def test_saving_the_report_and_cross_validation(tmp_path):
    data = simulate("binomial", 12, 6, 1.0).assign(group=lambda d: "site " + d.group.astype(str))
    post = bs.fit("y ~ . + (1 | group)", data, family="binomial")
    post.save(tmp_path / "fit.bayesift")
    for again in (bs.load(tmp_path / "fit.bayesift"), pickle.loads(pickle.dumps(post))):
        assert again.predict(data).equals(post.predict(data))
    assert post.choose("log", at=data[:2]).choice.loss == "log"
    post.report(tmp_path / "report.html")
    assert "a random intercept for 12 groups" in (tmp_path / "report.html").read_text("utf-8")
    scores = bs.cross_validate(FORMULA, data, family="binomial", folds=2)
    assert scores.loc["average", "log_score"] == pytest.approx(np.log(0.5), abs=0.15)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"y": lambda d: d.group % 2}, {}, "constant within each group"),
        ({"group": lambda d: d.index}, {}, "constant within each group"),
        ({"group": "one"}, {}, "only one group"),
        ({}, {"always": "C(group)"}, "always gives each group an effect"),
        ({}, {"cluster": "group"}, "Use one or the other"),
        ({}, {"method": bs.methods.Certify()}, "no bounds"),
        ({"y": lambda d: 1 * (d.a > 0)}, {"prior": bs.priors.BIC()}, "separation by 'a'"),
    ],
)
def test_refusals(change, options, message):
    data = simulate("binomial", 10, 6, 1.0).assign(**change)
    with pytest.raises(InputError, match=message):
        bs.fit(FORMULA, data, family="binomial", **options)


def test_overdispersion_within_groups_widens_the_errors(tmp_path):
    data = simulate("negative_binomial", 40, 10, 0.7, intercept=2.5)
    post = bs.fit(FORMULA, data, family="poisson")
    right = bs.fit(FORMULA, data, family="negative_binomial")
    plain = bs.fit(FORMULA, data, family="poisson", errors="classical")
    assert [each.errors for each in (post, right, plain)] == ["robust", "classical", "classical"]
    sds = [each.coefficients.loc["a", "sd"] for each in (post, right, plain)]
    assert 2 * sds[2] < sds[1] < sds[0] < 1.5 * sds[1]
    limits = post.predict_interval(data)
    assert data.y.between(limits["lower"], limits["upper"]).mean() == pytest.approx(0.96, abs=0.03)
    assert post.variance_components.index.tolist() == ["group sd", "dispersion"]
    post.save(tmp_path / "fit.bayesift")
    assert bs.load(tmp_path / "fit.bayesift").coefficients.equals(post.coefficients)


@pytest.mark.parametrize("seed", range(8))
def test_poisson_counts_stay_classical(seed):
    data = simulate("poisson", 40, 2 + seed % 3, 1.0, seed, intercept=seed - 2)
    assert bs.fit(FORMULA, data, family="poisson").errors == "classical"
