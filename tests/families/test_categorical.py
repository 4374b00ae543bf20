"""Ordinal and multinomial regression, against R and against a slow twin."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from naive_categorical import FAMILIES, MODELS, Fit, housing, simulate
from pandas.testing import assert_frame_equal
from scipy.special import softmax

import bayesift as bs

each_kind = pytest.mark.parametrize("kind", FAMILIES)

# From MASS 7.3's polr and nnet 7.3's multinom, with reltol=1e-15, on Sat ~ Infl + Type + Cont: the
# gain in log-likelihood, the first and last coefficient with their standard errors, and inclusion
# under BIC from the fits of all eight models.
R = {
    "logit": (84.8641609933, [[-0.496135139, 0.124847245], [0.360284005, 0.095535798]]),
    "probit": (84.5943892407, [[-0.299827921, 0.076153732], [0.222385830, 0.058122669]]),
    "multinomial": (89.3968773523, [[-0.419228736, 0.172934533], [0.481827011, 0.124137065]]),
}
R_INCLUSION = {
    "logit": [1, 0.999999921351, 0.968917365381],
    "probit": [1, 0.999999919115, 0.973909763029],
    "multinomial": [1, 0.998937684878, 0.645686499019],
}
NEW = pd.DataFrame({"a": [-1.5, 0, 2], "b": [3.0, 2, 5], "z": [0.0, 1, -1], "y": [0, 1, 2]})


def fit(kind, data, formula="y ~ a + b", **options):
    return bs.fit(formula, data, family=FAMILIES[kind], threads=1, **options)


@each_kind
def test_the_maximum_is_that_of_r(kind):
    post = fit(
        kind, housing(), "Sat ~ Infl + Type + Cont", frequencies="Freq", prior=bs.priors.AIC()
    )
    full, (gain, ends) = post.model(["Infl", "Type", "Cont"]), R[kind]
    assert full.log_bayes_factor + len(full.coefficients) - 2 == pytest.approx(gain, abs=1e-6)
    np.testing.assert_allclose(full.coefficients.iloc[[0, -1], :2], ends, atol=1e-6)


@each_kind
@pytest.mark.parametrize(("labels", "always", "g"), [(3, (), "effective"), (5, ("z",), 10)])
def test_bayes_factors_are_those_of_the_twin(kind, labels, always, g):
    data = simulate(60, labels)
    post = fit(kind, data, always=always, prior=bs.priors.GPrior(g))
    logs = np.array([Fit(kind, data, terms, always, g).laplace() for terms in MODELS])
    found = [post.model(terms).log_bayes_factor for terms in MODELS]
    np.testing.assert_allclose(found, logs - logs[0], atol=2e-5)


@each_kind
def test_inclusion_under_bic_is_that_of_r(kind):
    priors = {"prior": bs.priors.BIC(), "model_prior": bs.model_priors.Uniform()}
    post = fit(kind, housing(), "Sat ~ Infl + Type + Cont", frequencies="Freq", **priors)
    np.testing.assert_allclose(post.inclusion, R_INCLUSION[kind], atol=1e-8)


def seen_once(data):
    return data.assign(y=np.where(data.index == 0, data.y.max() + 1, data.y))


SAMPLES = {
    "ordinary": simulate(200, 3),
    "seen once": seen_once(simulate(50, 3)),
    "separated": simulate(30, 3).assign(y=lambda data: pd.qcut(data.a, 3, labels=False)),
}


@pytest.mark.parametrize("kind", ["logit", "multinomial"])
@pytest.mark.parametrize("sample", SAMPLES)
def test_the_posterior_is_that_of_a_long_importance_sample(kind, sample):
    model, twin = fit(kind, SAMPLES[sample]).model(["a"]), Fit(kind, SAMPLES[sample], ("a",))
    theta = twin.sample()[0]
    draws, p, table = twin.coefficients(theta), twin.probabilities(theta, NEW), model.coefficients
    sd = draws.std(axis=0)
    np.testing.assert_allclose(table["mean"] / sd, draws.mean(axis=0) / sd, atol=0.25)
    np.testing.assert_allclose(table["sd"], sd, rtol=0.06)
    found = model.predict_interval(NEW, level=0.9)
    np.testing.assert_allclose(found["mean"], p.mean(axis=0), atol=0.006)
    for name, tail in (("lower", 0.05), ("upper", 0.95)):
        np.testing.assert_allclose((p < found[name].to_numpy()).mean(axis=0), tail, atol=0.025)
    np.testing.assert_allclose(
        model.log_predictive_density(NEW), np.log(p.mean(axis=0).diagonal()), atol=0.04
    )
    gaps = p[:, 2] - p[:, 0]
    expected = np.array([gaps.mean(axis=0), *np.quantile(gaps, [0.025, 0.975], axis=0)])
    np.testing.assert_allclose(model.contrast(NEW[2:], NEW[:1]).T, expected, atol=0.03)


@pytest.mark.parametrize("kind", ["logit", "multinomial"])
def test_jumps_give_the_exact_posterior(kind):
    data = simulate(40, 3)
    twins = [Fit(kind, data, terms) for terms in MODELS]
    thetas, logs = zip(*(twin.sample() for twin in twins), strict=True)
    shares, means = softmax(logs + np.log([2, 1, 1, 2])), np.zeros((4, 2 + 2 * twins[0].width))
    for row, twin, theta in zip(means, twins, thetas, strict=True):
        held = [True, True, *np.repeat([term in twin.terms for term in "ab"], twin.width)]
        row[held] = twin.coefficients(theta).mean(axis=0)
    post = fit(kind, data, method=bs.methods.ReversibleJump(60_000))
    np.testing.assert_allclose(post.inclusion, shares[[1, 2]] + shares[3], atol=0.015)
    np.testing.assert_allclose(post.coefficients["mean"], shares @ means, atol=0.05)


@pytest.mark.parametrize("prior", [None, bs.priors.GPrior(), bs.priors.Robust()], ids=repr)
def test_no_probability_depends_on_the_reference_label(prior):
    data, options = simulate(), {"always": "z", "prior": prior}
    first = fit("multinomial", data, **options)
    renamed = fit("multinomial", data.assign(y=data.y.map(dict(enumerate("cadb")))), **options)
    chosen = fit("multinomial", data, "C(y, Treatment(2)) ~ a + b", **options)
    for other, order in ((renamed, [*"cadb"]), (chosen, [0, 1, 2, 3])):
        np.testing.assert_allclose(other.inclusion, first.inclusion, atol=1e-9)
        np.testing.assert_allclose(other.predict()[order], first.predict(), atol=1e-3)
    old, new = (post.coefficients["mean"] for post in (first, chosen))
    assert new["a[3 vs 2]"] == pytest.approx(old["a[3 vs 0]"] - old["a[2 vs 0]"], abs=1e-6)


@pytest.mark.parametrize("kind", ["logit", "probit"])
def test_reversing_the_levels_changes_only_signs(kind):
    data = simulate(labels=5)
    up, down = fit(kind, data), fit(kind, data, "C(y, levels=[4, 3, 2, 1, 0]) ~ a + b")
    np.testing.assert_allclose(down.inclusion, up.inclusion, atol=1e-8)
    assert up.coefficients["mean"]["a"] == pytest.approx(-down.coefficients["mean"]["a"], rel=0.01)
    assert up.coefficients["mean"]["a"] > 0


def test_fractional_scores_are_levels_in_the_order_of_numbers():
    data = simulate(labels=3)
    scores = data.assign(y=np.array([-2, 9, 10.5])[data.y])
    found, expected = fit("logit", scores, "C(y) ~ a + b"), fit("logit", data)
    assert list(found.coefficients.index[:2]) == ["-2|9", "9|10.5"]
    np.testing.assert_allclose(found.coefficients, expected.coefficients, atol=1e-8)


@each_kind
def test_two_labels_give_the_binomial_fit(kind):
    data, link = simulate(labels=2), "probit" if kind == "probit" else "logit"
    binomial = bs.fit("y ~ a + b", data, family=bs.families.Binomial(link), always="z")
    post = fit(kind, data, always="z")
    np.testing.assert_allclose(post.inclusion, binomial.inclusion, atol=1e-8)
    np.testing.assert_allclose(post.predict()[1], binomial.predict(), atol=2e-3)


@each_kind
def test_frequencies_stand_for_rows(kind):
    table, formula = housing(), "Sat ~ Infl * Cont + Type"
    grouped = fit(kind, table, formula, frequencies="Freq")
    whole = fit(kind, table.loc[table.index.repeat(table.Freq)], formula)
    assert_frame_equal(grouped.coefficients, whole.coefficients, atol=1e-7)


def test_an_offset_is_a_slope_of_one():
    data, prior = simulate(400), bs.priors.AIC()
    plain, shifted = (fit("logit", data, prior=prior, offset=each) for each in (None, "I(a / 2)"))
    means = [post.model(["a"]).coefficients["mean"].to_numpy() for post in (plain, shifted)]
    np.testing.assert_allclose(means[0] - means[1], [0, 0, 0, 0.5], atol=1e-6)
    np.testing.assert_allclose(
        shifted.model(["a"]).predict(NEW), plain.model(["a"]).predict(NEW), atol=1e-3
    )


def test_an_absorbed_factor_changes_no_bayes_factor():
    data = simulate(400).assign(g=np.arange(400) % 20)
    absorbed, dense = (fit("logit", data, always=each) for each in ("C(g)", "C(g, Sum)"))
    np.testing.assert_allclose(absorbed.inclusion, dense.inclusion, atol=1e-8)
    np.testing.assert_allclose(absorbed.predict(), dense.predict(), atol=0.015)


@each_kind
@pytest.mark.parametrize("method", [bs.methods.Sample(), bs.methods.MC3()], ids=repr)
def test_samplers_and_search_agree_with_enumeration(kind, method):
    data, formula = simulate(200, 3), "y ~ a * z + b"
    exact, sampled = fit(kind, data, formula), fit(kind, data, formula, method=method)
    np.testing.assert_allclose(sampled.inclusion, exact.inclusion, atol=0.02)
    found = bs.search(formula, data, family=FAMILIES[kind], threads=1)
    assert found.models.terms[0] == exact.highest_model.terms


@pytest.mark.parametrize("kind", ["logit", "multinomial"])
class TestResults:
    def test_other_spaces_weigh_the_same_models(self, kind):
        data, uniform = simulate(), bs.model_priors.Uniform()
        every = fit(kind, data)
        for space in (bs.spaces.Nested(), bs.spaces.Listed([[], ["a"], ["a", "b"]])):
            shares = softmax([every.model(m).log_bayes_factor for m in ((), ("a",), ("a", "b"))])
            post = fit(kind, data, space=space, model_prior=uniform)
            np.testing.assert_allclose(post.inclusion, [1 - shares[0], shares[2]], atol=1e-9)

    def test_the_best_model_predicts_most_like_the_average(self, kind):
        post = fit(kind, simulate(300, 3), "y ~ a + b + z")
        models = [post.model(terms) for terms in post.models.terms]
        risks = [((each.predict() - post.predict()) ** 2).sum(axis=None) for each in models]
        np.testing.assert_allclose(post.models.risk, risks, rtol=0.1, atol=0.02)
        assert post.best_model == models[np.argmin(risks)] == post.choose("log")
        assert post.recommended_model.terms == ("a", "z")

    def test_cross_validation_gives_brier_and_log_scores(self, kind):
        data, options = simulate(90, 3), {"family": FAMILIES[kind], "threads": 1}
        scores = bs.cross_validate("y ~ a + z", data, folds=data.index % 2, **options)
        halves = data[::2], data[1::2]
        p = pd.concat(fit(kind, a, "y ~ a + z").predict(b) for a, b in (halves, halves[::-1]))
        p, seen = p.sort_index().to_numpy(), np.eye(3)[data.y]
        expected = ((p - seen) ** 2).sum(axis=1).mean(), np.log(p[seen > 0]).mean()
        np.testing.assert_allclose(scores.loc["average", ["squared_error", "log_score"]], expected)

    def test_cross_validation_never_holds_out_a_label_seen_once(self, kind):
        scores = bs.cross_validate("y ~ a", SAMPLES["seen once"], folds=2, family=FAMILIES[kind])
        assert scores.attrs["unscored"] == 1

    @pytest.mark.parametrize("cluster", [None, "g"])
    def test_it_is_saved_shipped_and_reported(self, kind, cluster, tmp_path):
        data, formula = housing().assign(g=np.arange(72) % 20), "Sat ~ Infl + Cont"
        options = {"frequencies": "Freq", "cluster": cluster, "family": FAMILIES[kind]}
        post = bs.fit(formula, data, **options)
        post.save(tmp_path / "saved")
        with ThreadPoolExecutor(1) as pool:
            remote = bs.fit(formula, data, executor=pool, **options)
        for other in (bs.load(tmp_path / "saved"), pickle.loads(pickle.dumps(post)), remote):
            assert str(other) == str(post)
            assert_frame_equal(other.predict_interval(), post.predict_interval())
        if cluster is None:
            post.report(tmp_path / "page.html")
            assert post.coefficients.index[1] in (tmp_path / "page.html").read_text()

    def test_the_summary_has_ratios_for_the_slopes_only(self, kind):
        post = fit(kind, simulate(labels=3))
        ratios = str(post).partition("Odds ratios")[2].partition("Notes")[0]
        shown = [name in ratios for name in post.coefficients.index]
        assert shown == [False, False] + [True] * (len(shown) - 2)
        assert f"{np.exp(post.coefficients['mean'].iloc[2]):.4g}" in ratios

    def test_incomplete_and_absent_rows_keep_their_places(self, kind):
        post = fit(kind, simulate(labels=3), missing="drop")
        found = post.predict_interval(NEW.assign(a=[0, np.nan, 1]).set_axis([7, 8, 9]))
        assert found.isna().all(axis=1).to_dict() == {7: False, 8: True, 9: False}
        assert post.predict(NEW[:0]).shape == (0, 3)
        assert post.contrast(NEW.assign(a=[0, np.nan, 1]), NEW).isna().all(axis=None)


def clustered():
    rng, g = np.random.default_rng(0), np.arange(5000) // 5
    x = rng.normal(size=(1000, 3))[g] + 0.3 * rng.normal(size=(5000, 3))
    latent = 0.7 * x[:, 0] + 1.5 * rng.normal(size=1000)[g] + rng.logistic(size=5000)
    return pd.DataFrame(x, columns=[*"abz"]).assign(y=np.digitize(latent, [-1.5, 0, 1.5]), g=g)


@pytest.mark.parametrize("kind", ["logit", "multinomial"])
def test_clustered_errors_are_the_sandwich(kind):
    data = clustered()
    expected = [0.0472242, 0.0427390, 0.0474087, 0.0378454, 0.0390000, 0.0373892]  # R's vcovCL
    if kind == "multinomial":
        peer = sm.MNLogit(data.y, sm.add_constant(data[[*"abz"]]))
        expected = peer.fit(disp=0, cov_type="cluster", cov_kwds={"groups": data.g}).bse.stack()
    post = fit(kind, data, "y ~ a + b + z", cluster="g", prior=bs.priors.BIC())
    # Ours has the expected information, and corrects for leverage.
    np.testing.assert_allclose(post.model([*"abz"]).coefficients["sd"], np.ravel(expected), 0.02)
    assert "cluster='g'" in str(fit(kind, data, "y ~ a + b + z"))


@pytest.mark.parametrize("kind", ["logit", "multinomial"])
@pytest.mark.parametrize("cluster", [None, "g"])
def test_the_columns_units_and_zeros_change_nothing(kind, cluster):
    data = clustered()[:400]
    moved = data.assign(a=1e3 * data.a + 1e9, b=1e-6 * data.b)
    first, second = (fit(kind, each, cluster=cluster) for each in (data, moved))
    np.testing.assert_allclose(second.inclusion, first.inclusion, atol=1e-4)
    np.testing.assert_allclose(second.predict(), first.predict(), atol=1e-3)


def test_clustered_errors_do_not_depend_on_the_reference_label():
    formulas = (f"C(y, Treatment({label})) ~ a + b" for label in (0, 2))
    first, second = (
        fit("multinomial", clustered()[:150], f, cluster="g", always="z") for f in formulas
    )
    np.testing.assert_allclose(
        first.models.log_bayes_factor, second.models.log_bayes_factor, atol=1e-6
    )


def test_a_level_in_always_may_lack_a_label():
    data = simulate(300).assign(site=np.arange(300) % 2)
    post = fit("multinomial", data := seen_once(data), always="site")
    assert np.isfinite(post.coefficients).all(axis=None)
    shares = pd.crosstab(data.site, data.y, normalize="index")
    np.testing.assert_allclose(post.predict().groupby(data.site).mean(), shares, atol=0.008)
    assert "information of one row" in " ".join(str(post).split())


@pytest.mark.parametrize(
    "y",
    [
        pd.Categorical.from_codes(simulate(labels=3).y, ["low", "mid", "high"], ordered=True),
        pd.Categorical.from_codes(simulate(labels=3).y * 2, [*"edcba"], ordered=True),
        simulate(labels=3).y * 5.0 - 1,
    ],
)
def test_an_order_comes_from_the_column(y):
    post = fit("logit", simulate(labels=3).assign(y=y))
    np.testing.assert_allclose(post.inclusion, fit("logit", simulate(labels=3)).inclusion)
    assert [*post.predict(NEW)] == [*pd.Series(y).drop_duplicates().sort_values()]


TEXT = simulate(labels=3).y.map({0: "low", 1: "mid", 2: "high"})


@pytest.mark.parametrize(
    ("kind", "formula", "y", "options", "message"),
    [
        ("logit", "y ~ a", TEXT, {}, r"no order.*C\(y, levels="),
        ("logit", "C(y) ~ a", TEXT, {}, "no order"),
        ("logit", "y ~ a", TEXT.astype("category"), {}, "no order"),
        ("logit", "C(y, levels=['low', 'high']) ~ a", TEXT, {}, "leave out 'mid'"),
        ("logit", "z ~ a", 0, {}, "labels or whole numbers"),
        ("logit", "y ~ a", 1, {}, "constant"),
        ("logit", "y ~ a", np.arange(120), {}, "limit is 100"),
        ("logit", "y ~ a", np.arange(120) % 3, {"weights": "b"}, "weights"),
        ("logit", "y ~ a", np.arange(120) % 3, {"always": "C(pair)"}, "2 observations to a level"),
        ("logit", "y ~ a + strata(pair)", np.arange(120) % 3, {}, "not the ordinal"),
        ("multinomial", "y ~ a", TEXT, {"event": "low"}, "event is only for"),
        ("multinomial", "y ~ a", TEXT, {"offset": "z"}, "no offset"),
        ("multinomial", "y ~ a", TEXT, {"prior": bs.priors.UnitInformation()}, "not defined"),
    ],
)
def test_bad_input_is_refused_by_its_cause(kind, formula, y, options, message):
    with pytest.raises(bs.InputError, match=message):
        fit(kind, simulate().assign(y=y, b=1.0, pair=np.arange(120) // 2), formula, **options)


@each_kind
def test_a_criterion_names_the_columns_that_separate(kind):
    with pytest.raises(bs.InputError, match="separation by 'a', which marks"):
        fit(kind, SAMPLES["separated"], prior=bs.priors.BIC())


def test_new_responses_must_be_labels():
    post = fit("logit", simulate())
    with pytest.raises(bs.InputError, match="never saw"):
        post.log_predictive_density(NEW.assign(y=7))
    with pytest.raises(bs.InputError, match="kind='mean'"):
        post.predict_interval(NEW, kind="observation")
