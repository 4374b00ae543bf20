"""Robust errors: their numbers, when "auto" takes them, and all that a fit offers under them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit

import bayesift as bs
from bayesift.checks.cross_validation import _Sample
from bayesift.checks.fits import Analysis
from bayesift.evidence.robust import reference
from bayesift.evidence.robust.sandwich import Sandwich
from bayesift.evidence.robust.working import Working
from bayesift.options import build_problem
from bayesift.sklearn import BMARegressor

FORMULA = "y ~ x0 + x1 + x2"
FAMILIES = ["gaussian", "poisson", "negative_binomial", "binomial", "gamma"]


def text(result):
    return " ".join(str(result).split())


def waves():
    i = np.arange(240.0)
    g = i // 6
    a = np.sin(1.3 * i) + np.cos(2.1 * g)
    noise = np.sin(i * i * 0.37) * (1 + a**2 / 2) + np.sin(g * g * 1.7)
    data = pd.DataFrame({"a": a, "b": np.cos(0.7 * i * i), "g": g, "w": 1 + i % 3, "y": a + noise})
    count = np.floor(np.exp(1 + 0.3 * a + 0.4 * noise))
    return data.assign(count=count, event=1 * (data.y > 0), amount=np.exp(0.3 * data.y))


def grouped(family="gaussian", groups=40, size=8, seed=0):
    rng, g = np.random.default_rng(seed), np.repeat(np.arange(groups), size)
    x = rng.normal(size=(groups, 3))[g] + 0.5 * rng.normal(size=(len(g), 3))
    eta = 0.8 * x[:, 0] + 0.7 * rng.normal(size=groups)[g]
    y = {
        "gaussian": eta + rng.normal(size=len(g)),
        "binomial": 1 * (rng.random(len(g)) < expit(eta)),
        "gamma": rng.gamma(3, np.exp(eta)),
    }.get(family, rng.poisson(np.exp(1 + eta)))
    return pd.DataFrame(x).add_prefix("x").assign(y=y, g=g)


def misspecified(kind, rows=600, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, 3))).add_prefix("x")
    signal, noise = 0.5 * data.x0, rng.normal(size=rows)
    y, options = {
        "gaussian": (signal + noise * np.exp(0.6 * data.x1), {}),
        "poisson": (rng.poisson(np.exp(2 + signal + 0.6 * noise)), {}),
        "binomial": (rng.binomial(50, expit(signal + noise)), {"trials": "n"}),
        "gamma": (np.exp(signal + 1.5 * noise), {}),
    }[kind]
    return data.assign(y=y, n=50), options | {"family": kind}


# From R's sandwich 3.0.2: vcovHC(type = "HC3") and vcovCL(type = "HC2") of lm and glm.
@pytest.mark.parametrize(
    ("response", "options", "cluster", "expected"),
    [
        ("y", {}, False, [0.0109126192, 0.013901103]),
        ("y", {}, True, [0.0146535536, 0.0129516157]),
        ("y", {"weights": "w"}, False, [0.0117413379, 0.0160813164]),
        ("count", {"family": "poisson"}, False, [0.00323530033, 0.00399322205]),
        ("count", {"family": "poisson"}, True, [0.00371793729, 0.00410677987]),
        ("event", {"family": bs.families.Binomial("probit")}, False, [0.00864980352, 0.0134057205]),
        ("event", {"family": bs.families.Binomial("probit")}, True, [0.0149755249, 0.0121998529]),
        ("amount", {"family": "gamma"}, False, [0.00106454025, 0.00121310031]),
        ("amount", {"family": "gamma"}, True, [0.00129615803, 0.00116479626]),
    ],
)
def test_sandwich_variances_match_r(monkeypatch, response, options, cluster, expected):
    data, formula = waves(), f"{response} ~ a + b"
    asked = {"cluster": "g"} if cluster else {"errors": "robust"}
    post = bs.fit(formula, data, prior=bs.priors.BIC(), **options, **asked)
    sd = post.model(["a", "b"]).coefficients.sd[["a", "b"]]
    np.testing.assert_allclose(sd, np.sqrt(expected), rtol=0.06 if cluster else 0.03)

    monkeypatch.setattr(reference, "_PRIOR", bs.priors.GPrior(1e12))  # R maximises the likelihood.
    evidence = build_problem(formula, data, errors="classical", **options).evidence
    working = Working.of(reference.Reference.of(evidence))
    sandwich = Sandwich.of(working, data.g.to_numpy(int) if cluster else None, 1, False).plain[
        1:, 1:
    ]
    columns = (working.values * working.coordinates.scale)[:, :-1]
    to_columns = np.linalg.inv(working.basis[:, 1:].T @ columns)
    # For a GLM's clusters, R takes the root of a hat matrix that is not symmetric.
    tolerance = 0.01 if cluster and response != "y" else 1e-5
    np.testing.assert_allclose(
        (to_columns @ sandwich @ to_columns.T).diagonal(), expected, tolerance
    )


def test_an_always_term_gets_the_sandwich_too():
    post = bs.fit("y ~ b", waves(), always="a", errors="robust", prior=bs.priors.BIC())
    assert post.model("b").coefficients.sd["a"] == pytest.approx(0.0109126192**0.5, rel=0.02)


@pytest.mark.parametrize("kind", ["gaussian", "poisson", "binomial", "gamma"])
def test_auto_cures_errors_that_are_too_small(kind):
    data, options = misspecified(kind)
    post, plain = (bs.fit(FORMULA, data, errors=e, **options) for e in ("auto", "classical"))
    assert (post.errors, post.evidence_method, plain.errors) == ("robust", "normal", "classical")
    assert "Errors are robust" in text(post)[:100]
    assert ("unequal" if kind == "gaussian" else "overdispersed") in text(post)
    assert post.coefficients.sd_if_included["x1"] > 1.2 * plain.coefficients.sd_if_included["x1"]
    new = misspecified(kind, seed=1)[0]
    limits = post.predict_interval(new, kind="observation")
    is_inside = (new.y / (50 if kind == "binomial" else 1)).between(limits.lower, limits.upper)
    assert 0.91 < is_inside.mean() < 0.995
    assert is_inside[new.x1 > 0.5].mean() > 0.89
    scores = [each.log_predictive_density(new).mean() for each in (post, plain)]
    assert scores[0] > scores[1]


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma"])
def test_auto_leaves_textbook_data_alone_to_the_bit(family):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(400, 3))).add_prefix("x").assign(id=np.arange(400) // 8)
    mean = np.exp(1 + 0.3 * data.x0)
    y = {"poisson": rng.poisson(mean), "gamma": rng.gamma(2, mean)}
    data["y"] = y.get(family, np.log(mean) + rng.normal(size=400))
    post, plain = (bs.fit(FORMULA, data, family=family, errors=e) for e in ("auto", "classical"))
    assert post.coefficients.equals(plain.coefficients)
    assert str(post) == str(plain)


@pytest.mark.parametrize("name", ["hald", "uscrime_log", "fls", "pima"])
def test_the_bundled_data_stay_classical(name):
    formula, family = ("type ~ .", "binomial") if name == "pima" else ("y ~ .", "gaussian")
    errors = build_problem(formula, bs.datasets.load(name), family=family).errors
    assert (errors.kind, errors.remarks) == ("classical", ())


@pytest.mark.parametrize("firms", [30, 600])
def test_a_persistent_panel_is_clustered_by_its_fixed_effects(firms):
    z = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(firms, 20, 4)), axis=1)
    data = pd.DataFrame(z.reshape(-1, 4), columns=["x0", "x1", "x2", "y"])
    data = data.assign(firm=data.index // 20, year=data.index % 20).sort_values("year")
    post = bs.fit(FORMULA, data, always=["C(year)", "C(firm)"])
    assert "within the levels of C(firm)" in text(post)
    assert post.inclusion.max() < 0.5


@pytest.mark.parametrize("family", FAMILIES)
def test_all_that_a_fit_offers_works_with_clusters(family, tmp_path):
    data = grouped(family)
    post = bs.fit("y ~ .", data, family=family, cluster="g")
    assert post.median_model.terms == post.best_model.terms[:1] == ("x0",)
    assert post.best_model.choice.at_fitted_rows
    assert post.coefficients.lower["x0"] < 0.8 < post.coefficients.upper["x0"] + 0.1
    new = data.drop(columns="g")[:6]
    change = post.contrast(new.assign(x0=1), new.assign(x0=0))
    assert 0 < change["lower"] < change["mean"] < change["upper"]
    assert "x0" in post.choose("log", at=new).terms
    model = post.model(["x0", "x1"])
    assert model.risk == pytest.approx(((model.predict() - post.predict()) ** 2).sum())
    assert model.predict_interval(new[["x0", "x1"]]).notna().all(axis=None)
    assert post.draws(4000).x0.std() == pytest.approx(post.coefficients.sd["x0"], rel=0.06)
    post.save(tmp_path / "fit")
    for again in (bs.load(tmp_path / "fit"), pickle.loads(pickle.dumps(post))):
        assert str(again) == str(post)
        assert again.predict_interval(new).equals(post.predict_interval(new))
    assert "40 clusters of 'g'" in text(bs.search("y ~ .", data, family=family, cluster="g"))


def test_the_report_and_sensitivity_use_them(tmp_path):
    data, options = misspecified("poisson")
    bs.fit(FORMULA, data, **options).report(tmp_path / "fit.html")
    assert "Errors are robust" in (tmp_path / "fit.html").read_text()
    priors = [bs.priors.GPrior(), bs.priors.Robust()]
    assert not bs.sensitivity(FORMULA, data, priors=priors, **options).changed


@pytest.mark.parametrize(
    "prior", [bs.priors.Independent(1.0), bs.priors.EmpiricalBayes("global"), bs.priors.AIC()]
)
def test_other_priors(prior):
    robust, plain = (
        bs.fit(FORMULA, grouped(), prior=prior, cluster=name).coefficients for name in ("g", None)
    )
    assert robust.sd["x0"] > 1.3 * plain.sd["x0"]
    assert robust["mean"]["x0"] == pytest.approx(plain["mean"]["x0"], abs=0.15)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_every_method_gives_the_same_posterior(family):
    data = grouped(family, groups=60)
    data = data.join(pd.DataFrame(np.random.default_rng(1).normal(size=(480, 11))).add_prefix("z"))
    tree, *others = (
        bs.fit("y ~ .", data, family=family, cluster="g", method=method)
        for method in (bs.methods.Enumerate(), bs.methods.Certify(), bs.methods.Sample())
    )
    for other in others:
        np.testing.assert_allclose(other.inclusion, tree.inclusion, atol=0.03)
    assert tree.best_model.risk <= tree.models.risk.min() + 1e-9


@pytest.mark.parametrize("options", [{"errors": "robust"}, {"cluster": "g"}])
def test_frequencies_order_and_units_change_nothing(options):
    data = waves()
    post = bs.fit("y ~ a + b", data, frequencies="w", **options)
    written = data.loc[data.index.repeat(data.w)].sample(frac=1, random_state=0)
    other = bs.fit("y ~ b + a", written.assign(b=1e6 * written.b + 5), **options)
    np.testing.assert_allclose(other.inclusion[["a", "b"]], post.inclusion, rtol=1e-7)


def test_dependent_columns_and_a_dummy_for_one_row():
    data = grouped().assign(total=lambda d: d.x1 + d.x2, one=np.arange(320) == 0)
    for options in ({"cluster": "g"}, {"errors": "robust"}):
        post = bs.fit(f"{FORMULA} + total + one", data, **options)
        assert post.inclusion["x0"] > 0.99
        assert post.inclusion["one"] < 0.5
        assert post.models.terms.map(lambda t: {"x1", "x2", "total"} <= {*t}).sum() == 0


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_a_level_with_no_events_keeps_its_evidence(family, level):
    """Wald's statistic for such a level is near 0."""
    data = grouped(family, size=10).assign(f=np.arange(400) % 5)
    data.loc[data.f == level, "y"] = 0
    post = bs.fit(f"{FORMULA} + C(f)", data, family=family, cluster="g")
    assert post.inclusion["C(f)"] > 0.95
    assert post.inclusion[["x1", "x2"]].max() < 0.5
    assert post.predict()[data.f == level].mean() < 0.1 * data.y.mean()


@pytest.mark.parametrize("family", ["cox", "ordinal", "multinomial"])
def test_so_does_one_in_a_family_that_gives_its_own_scores(family):
    data = grouped(size=10).assign(f=np.arange(400) % 5)
    data["time"], data["event"] = np.exp(-data.y), data.f != 3
    data["y"] = pd.qcut(data.y, 3, labels=False) * data.event
    left = "Surv(time, event)" if family == "cox" else "y"
    post = bs.fit(f"{left} ~ x0 + x1 + x2 + C(f)", data, family=family, cluster="g")
    assert post.inclusion["C(f)"] > 0.95
    assert post.inclusion[["x1", "x2"]].max() < 0.5


@pytest.mark.parametrize("persistence", [0, 0.9])
def test_a_short_binary_panel_is_clustered_if_it_persists(persistence):
    z = lfilter([1], [1, -persistence], np.random.default_rng(0).normal(size=(300, 8, 4)), axis=1)
    data = pd.DataFrame(z.reshape(-1, 4), columns=["x0", "x1", "x2", "y"])
    data = data.assign(y=1 * (data.y + data.x0 / 2 > 0), firm=data.index // 8)
    post = bs.fit(FORMULA, data, family="binomial", always="C(firm)")
    assert post.errors == ("robust" if persistence else "classical")
    assert post.median_model.terms == ("x0",)


def test_separation_by_a_number_keeps_its_evidence():
    data = grouped().assign(y=lambda d: 1 * (d.x0 > 0))
    assert bs.fit(FORMULA, data, family="binomial", cluster="g").median_model.terms == ("x0",)


def test_more_candidates_than_rows():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(120, 200))).add_prefix("x")
    data["y"] = rng.poisson(np.exp(3 + 0.6 * data.x0 + 0.5 * rng.normal(size=120)))
    post = bs.fit("y ~ .", data, family="poisson", space=bs.spaces.Subsets(max_size=2))
    assert (post.errors, post.median_model.terms) == ("robust", ("x0",))


def test_the_summary_asks_for_what_it_cannot_know():
    data = grouped().sample(frac=1, random_state=0)
    data.iloc[3, 0] = np.nan
    assert "cluster='g'" in text(bs.fit(FORMULA, data, missing="drop"))[:400]
    assert "cluster='g'" in text(bs.fit(FORMULA, grouped("binomial", size=30), family="binomial"))
    assert "cluster=" not in text(bs.fit(FORMULA, data, missing="drop", always="C(g)"))
    z = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(200, 4)), axis=0)
    series = pd.DataFrame(z, columns=["x0", "x1", "x2", "y"])
    assert "ar1(time)" in text(bs.fit(FORMULA, series))[:700]
    for other in (series.sample(frac=1, random_state=0), series.sort_values("y")):
        assert "ar1" not in text(bs.fit(FORMULA, other))


def test_a_measured_column_is_not_taken_for_a_label():
    data = grouped().drop(columns="g").sample(frac=1, random_state=0)
    data["dose"] = np.arange(320) % 20
    data["y"] += np.sqrt(data.dose)
    assert "cluster=" not in text(bs.fit(FORMULA, data))
    data["dose"] = np.random.default_rng(0).permutation(20)[data.dose]
    assert "cluster='dose'" in text(bs.fit(FORMULA, data))


def test_a_few_wild_levels_do_not_hide_persistence():
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(48, 7, 4)).cumsum(axis=1) * rng.lognormal(size=(48, 1, 4))
    data = pd.DataFrame(walks.reshape(-1, 4), columns=["x0", "x1", "x2", "y"])
    post = bs.fit(FORMULA, data.assign(state=data.index // 7), always="C(state)")
    assert "within the levels of C(state)" in text(post)


def test_a_small_model_predicts_the_total_count():
    data, options = misspecified("poisson", rows=80)
    data = data.join(pd.DataFrame(np.random.default_rng(1).normal(size=(80, 9))).add_prefix("z"))
    post = bs.fit("y ~ . - n", data, **options)
    assert post.errors == "robust"
    assert post.predict().sum() == pytest.approx(data.y.sum(), rel=0.01)
    for model in (post.model([]), post.model("x0")):
        assert model.predict().sum() == pytest.approx(data.y.sum())
    assert post.draws(20_000).Intercept.mean() == pytest.approx(
        post.coefficients["mean"]["Intercept"], abs=0.003
    )


def test_a_checkpoint_belongs_to_its_errors(tmp_path):
    path, data = tmp_path / "run", grouped()
    first, again = (bs.fit(FORMULA, data, cluster="g", checkpoint=path) for _ in range(2))
    assert first.inclusion.equals(again.inclusion)
    with pytest.raises(bs.InputError, match=r"errors|cluster"):
        bs.fit(FORMULA, data, errors="robust", checkpoint=path)


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({}, {"errors": "sandwich"}, "errors must be"),
        ({}, {"cluster": "h"}, "'h'"),
        ({"g": lambda d: d.g % 4}, {"cluster": "g"}, "too few clusters: 'g' has 4"),
        ({"g": lambda d: d.g.where(d.g > 0)}, {"cluster": "g"}, "missing"),
        ({}, {"cluster": "g", "errors": "classical"}, "cannot go with errors='classical'"),
        ({}, {"cluster": "g", "prior": bs.priors.IntrinsicBayesFactor()}, "IntrinsicBayesFactor"),
        ({"y": lambda d: d.x0 + d.x1}, {"errors": "robust"}, "exact linear function"),
        (
            {"y": lambda d: 1 * (d.y > 0)},
            {"cluster": "g", "family": "binomial", "method": bs.methods.ReversibleJump()},
            "no robust errors",
        ),
    ],
)
def test_refusals(change, options, cause):
    with pytest.raises(bs.InputError, match=cause):
        bs.fit(FORMULA, grouped().assign(**change), **options)


def test_folds_keep_clusters_whole_unless_each_has_its_own_effect():
    data = grouped()
    for always, most in (((), 1), ("C(g)", 4)):
        sample = _Sample.of(Analysis.of(FORMULA, {"cluster": "g", "always": always}), data)
        held = np.array(list(sample.folds(4)[1]))
        assert (held.sum(axis=0) == 1).all()
        assert (held.sum(axis=1) == 80).all()
        assert pd.Series(held.argmax(axis=0)).groupby(data.g).nunique().max() == most
    assert (bs.cross_validate(FORMULA, data, cluster="g", folds=4).observations == 320).all()


def test_held_out_scores_have_the_standard_error_of_their_clusters():
    data = grouped()
    folds, model = data.g % 2, {"formula": "y ~ x0", "cluster": "g"}
    fits = [bs.fit(data=data[folds != fold], **model).predict(data) for fold in (0, 1)]
    by_cluster = ((data.y - np.choose(folds, fits)) ** 2).groupby(data.g).mean()
    found = bs.cross_validate(data=data, folds=folds, **model).loc["average"]
    assert found.squared_error == pytest.approx(by_cluster.mean())
    assert found.squared_error_se == pytest.approx(by_cluster.sem())


def test_an_estimator_takes_clusters_from_a_column():
    data = grouped()
    estimator = BMARegressor(cluster="g").fit(data.drop(columns="y"), data.y)
    assert estimator.inclusion_.equals(bs.fit(FORMULA, data, cluster="g").inclusion)
    assert estimator.coef_[-1] == 0


def test_folds_follow_random_intercepts_and_time():
    data = grouped().assign(t=np.arange(320) % 8)
    for form, whole in (("(1 | g)", data.g), ("ar1(t | g)", data.t // 2)):
        formula = f"{FORMULA} + {form}"
        held = np.array(list(_Sample.of(Analysis.of(formula, {}), data).folds(4)[1]))
        assert pd.Series(held.argmax(axis=0)).groupby(whole).nunique().max() == 1
        scores = bs.cross_validate(f"y ~ x0 + {form}", data, folds=2)
        assert (scores.observations == 320).all()
        with pytest.raises(bs.InputError, match="already says how the rows depend"):
            bs.fit(formula, data, cluster="g")


def test_one_far_row_does_not_erase_a_plain_signal():
    """Shaped like the brains and bodies of mammals, of which two are elephants."""
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(0, 3, 60), [25, 66])
    data = pd.DataFrame({"x": x, "y": np.append(x[:60] + rng.normal(size=60), [42, 57])})
    post = bs.fit("y ~ x", data)
    assert post.errors == "robust"
    assert post.inclusion["x"] > 0.9
    assert bs.fit("y ~ x", data, errors="robust").inclusion["x"] < 0.5  # HC3, as asked
