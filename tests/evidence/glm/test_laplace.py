"""Bayes factors and estimates of generalised linear models, against other ways to get them."""

import naive_glm as naive
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logsumexp

import bayesift as bs
from bayesift.kernels.scoring import score
from bayesift.model_list import ModelList
from bayesift.priors import AIC, BIC, EmpiricalBayes, GPrior, HyperG, Robust, UnitInformation

each_family = pytest.mark.parametrize("kind", naive.FAMILIES)

# From BAS 2.0.2, bas.glm with a beta-binomial(1, 1) prior on models.
BAS = {
    BIC(): [0.946361911, 1, 0.100153636, 0.102500303, 0.997311241, 0.987057216, 0.334494463],
    Robust(): [0.968948310, 1, 0.333367235, 0.321966178, 0.998259393, 0.996033133, 0.623627503],
    HyperG(): [0.979767504, 1, 0.506366969, 0.487457943, 0.998726630, 0.998144975, 0.764368780],
}


@pytest.mark.parametrize("prior", BAS, ids=repr)
def test_pima_matches_bas(prior):
    post = bs.fit("type ~ .", bs.datasets.load("pima"), family="binomial", prior=prior)
    np.testing.assert_allclose(post.inclusion, BAS[prior], atol=1e-6)


def assert_twin(kind, data, prior, always, models):
    formula = "y ~ " + " + ".join(models[-1])
    post = bs.fit(formula, data, prior=prior, always=always, **naive.options(kind))
    found = post.models.set_index("terms")["log_bayes_factor"].to_dict()
    null, *logs = (naive.log_marginal(kind, data, m, prior, always) for m in [(), *models])
    np.testing.assert_allclose([found[m] for m in models], np.array(logs) - null, atol=1e-6, rtol=0)


@each_family
@pytest.mark.parametrize(
    "prior", [GPrior(), GPrior("effective"), BIC(), HyperG(), EmpiricalBayes()], ids=repr
)
def test_bayes_factors_match_the_twin(kind, prior):
    models = [("x0",), ("x2", "f"), ("x0", "x1", "x2", "f")]
    assert_twin(kind, naive.simulate(kind), prior, ["z"], models)


@each_family
def test_local_empirical_bayes_where_g_is_zero(kind):
    """Noise terms have Wald statistics under their number of columns."""
    data = naive.simulate(kind)
    data[["a", "b", "c"]] = np.random.default_rng(5).normal(size=(len(data), 3))
    models = [("a",), ("b",), ("c",), ("a", "b"), ("a", "b", "c")]
    assert_twin(kind, data, EmpiricalBayes(), ["x0", "x1"], models)


def test_a_coefficient_is_exactly_zero_where_g_is():
    data = naive.simulate("logit")
    data = pd.concat([data.assign(a=1.0), data.assign(a=-1.0), data[:1].assign(a=0.5)])
    post = bs.fit("y ~ a", data, prior=EmpiricalBayes(), always="x0", **naive.options("logit"))
    assert not post.coefficients.loc["a", ["mean", "sd", "lower", "upper", "positive"]].any()
    assert np.isfinite(post.predict_interval(data[:2], kind="mean").to_numpy()).all()


@pytest.mark.parametrize(
    ("kind", "prior"),
    [(kind, GPrior()) for kind in naive.FAMILIES]
    + [("logit", UnitInformation()), ("gamma", HyperG()), ("poisson", BIC())],
)
def test_absorbed_fixed_effects_match_the_twin(kind, prior):
    data = naive.simulate(kind, rows=300, levels=20)
    assert_twin(kind, data, prior, ["f", "z"], [("x1",), ("x0", "x1", "x2")])


def test_unit_information():
    data = naive.simulate("logit")
    assert_twin("logit", data, UnitInformation(), ["z"], [("x1",), ("x0", "x1", "f")])
    own, g = (bs.fit("y ~ x0 + x1", data, prior=each) for each in (UnitInformation(), GPrior()))
    pd.testing.assert_frame_equal(own.models, g.models)


def statsmodels_fit(kind, data, x):
    links, families = sm.families.links, sm.families
    if kind == "negative_binomial":
        model = sm.NegativeBinomial(data.y, x, offset=data.o)
        return model.fit(model.fit(disp=0).params, method="newton", tol=1e-12, disp=0)
    if kind in naive.BINOMIAL:
        link = {"logit": links.Logit, "probit": links.Probit, "cloglog": links.CLogLog}[kind]
        y = np.column_stack([data.y, data["size"] - data.y])
        return sm.GLM(y, x, families.Binomial(link()), offset=data.o).fit(tol=1e-13)
    family = families.Poisson() if kind == "poisson" else families.Gamma(links.Log())
    return sm.GLM(data.y, x, family, offset=data.o, var_weights=data["size"]).fit(tol=1e-13)


@each_family
def test_maximum_matches_statsmodels(kind):
    data = naive.simulate(kind, seed=1)
    x = sm.add_constant(naive.columns(data, ["x0", "x1", "f"]))
    post = bs.fit("y ~ x0 + x1 + f", data, prior=AIC(), **naive.options(kind))
    model, theirs = post.model(["x0", "x1", "f"]), statsmodels_fit(kind, data, x)
    np.testing.assert_allclose(model.coefficients["mean"], np.array(theirs.params)[:5], atol=1e-6)
    if kind != "gamma":  # statsmodels estimates that shape by moments
        gain = theirs.llf - statsmodels_fit(kind, data, x[:, :1]).llf
        assert model.log_bayes_factor + 4 == pytest.approx(gain, abs=1e-6)


@each_family
def test_laplace_is_close_to_quadrature(kind):
    data = naive.simulate(kind, rows=80)
    (null, _), (fit, constant) = (naive.under_g_prior(kind, data, t) for t in ([], ["x0"]))
    exact = logsumexp(fit.grid(17, 6)[1]) + constant - logsumexp(null.grid()[1])
    post = bs.fit("y ~ x0", data, **naive.options(kind))
    assert post.model(["x0"]).log_bayes_factor == pytest.approx(exact, abs=0.05)


@pytest.mark.parametrize("prior", [GPrior(), HyperG()], ids=repr)
def test_coefficients_match_the_twin(prior):
    data = naive.simulate("probit", rows=900).eval("x1 = 5 + 3 * x1")
    post = bs.fit("y ~ x0 + x1", data, always=["f"], prior=prior, **naive.options("probit"))
    g = "n" if prior == GPrior() else 1e30
    fit = naive.under_g_prior("probit", data, ["x0", "x1"], ["f"], g)[0]
    mean, covariance = fit.mode, np.linalg.inv(fit.information)
    table = post.model(["x0", "x1"]).coefficients
    if prior == GPrior():
        np.testing.assert_allclose(table["sd"], np.sqrt(np.diag(covariance)), rtol=1e-6)
    else:
        pull = covariance[:, -2:] @ np.linalg.solve(covariance[-2:, -2:], mean[-2:])
        mean = mean - naive.shrinkage(fit, 2, prior)[1] * pull
    np.testing.assert_allclose(table["mean"], mean, atol=1e-6)
    draws = post.draws(20_000)
    error = (draws.mean() - post.coefficients["mean"]) / post.coefficients["sd"]
    assert error.abs().max() < 0.04
    np.testing.assert_allclose(draws.std(), post.coefficients["sd"], rtol=0.03)


@each_family
@pytest.mark.parametrize("prior", [GPrior(), Robust()], ids=repr)
def test_scores_do_not_depend_on_the_warm_start(kind, prior):
    data = naive.simulate(kind).assign(total=lambda d: d.x0 + d.x1)
    post = bs.fit("y ~ x0 + x1 + x2 + z + f + total", data, prior=prior, **naive.options(kind))
    evidence, rng = post._problem.evidence, np.random.default_rng(0)
    members, sizes = np.array([rng.permutation(6) for _ in range(60)]), rng.integers(7, size=60)
    models = [ModelList.of([row[:size]]) for row, size in zip(members, sizes, strict=True)]
    cold = np.concatenate([evidence.log_bayes_factors(model) for model in models])
    assert np.isinf(cold).any()
    scorer = evidence.scorer(7)
    warm = [score(scorer, terms[:size]) for terms, size in zip(members, sizes, strict=True)]
    np.testing.assert_allclose(warm, cold, atol=5e-9, rtol=0)


def test_grouped_rows_equal_expanded_rows_and_frequencies():
    data = naive.simulate("logit", rows=60)
    expanded = data.loc[data.index.repeat(data["size"])]
    expanded = expanded.assign(y=expanded.groupby(level=0).cumcount() < expanded.y)
    counted = expanded.value_counts(["x0", "x1", "f", "y"]).reset_index()
    grouped, *others = (
        bs.fit("y ~ x0 + x1 + f", table, family="binomial", **option)
        for table, option in [
            (data, {"trials": "size"}),
            (expanded, {}),
            (counted, {"frequencies": "count"}),
        ]
    )
    for other in others:
        pd.testing.assert_frame_equal(other.coefficients, grouped.coefficients, atol=1e-7)


@pytest.mark.parametrize("kind", ["logit", "negative_binomial"])
def test_units_and_threads_change_nothing(kind):
    data = naive.simulate(kind)
    moved = data.assign(x0=data.x0 * 1e9, x1=data.x1 * 1e-9, x2=data.x2 + 1e6, z=data.z + 1e6)
    one, two, other = (
        bs.fit("y ~ x0 + x1 + x2", table, always="z", threads=threads, **naive.options(kind))
        for table, threads in [(data, 1), (data, 2), (moved, 1)]
    )
    pd.testing.assert_frame_equal(one.coefficients, two.coefficients, check_exact=True)
    np.testing.assert_allclose(other.inclusion, one.inclusion, atol=1e-7)
    np.testing.assert_allclose(other.predict(), one.predict(), rtol=1e-6)


def test_global_empirical_bayes_maximises_the_evidence():
    data, given = naive.simulate("poisson"), naive.options("poisson")
    data = data.assign(x2=data.index < 5, y=data.y * (data.index >= 5))  # x2 separates
    post = bs.fit("y ~ x0 + x1 + x2", data, prior=EmpiricalBayes("global"), **given)
    for factor in (0.9, 1.1):
        near = bs.fit("y ~ x0 + x1 + x2", data, prior=GPrior(post._problem.tuned * factor), **given)
        assert near.log_evidence < post.log_evidence


def test_one_group_cannot_run_away_while_the_others_gain():
    rng, group = np.random.default_rng(0), np.arange(4000) // 4
    counts = 1 + rng.poisson(np.exp(2 + rng.normal(size=1000))[group])
    data = pd.DataFrame({"y": counts, "x": rng.normal(size=4000), "g": [f"g{i}" for i in group]})
    post = bs.fit("y ~ x", data, family="negative_binomial", always="g")
    np.testing.assert_allclose(
        post.model([]).predict(), data.groupby("g").y.transform("mean"), 0.01
    )
