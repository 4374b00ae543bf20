"""Cox regression as a user meets it."""

import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from scipy import special
from survival_samples import FROM_R, TERMS, fit, times, veteran

import bayesift as bs

FORMULA = "Surv(time, status) ~ a + b + c"


@pytest.fixture(scope="module")
def post():
    return fit("efron")


def words(result):
    return " ".join(str(result).split())


def test_it_has_no_intercept_and_predicts_relative_to_the_mean_row():
    data = times(0)
    post = bs.fit("Surv(time, status) ~ .", data, always="c")
    assert list(post.coefficients.index) == list(post.draws(2)) == ["c", "a", "b"]
    assert list(post.model("a").coefficients.index) == ["c", "a"]
    x, slopes = data[["c", "a", "b"]], post.coefficients["mean"]
    np.testing.assert_allclose(post.predict(), np.exp((x - x.mean()) @ slopes), rtol=1e-6)
    assert "Intercept" not in str(post) + str(post.model([]))
    assert "Hazard ratios" in str(post)


@pytest.mark.parametrize(
    ("response", "recode", "event", "said"),
    [
        ("Surv(time, status)", lambda s: s + 1, None, "status = 2"),
        ("Surv(time, status)", lambda s: s == 1, None, "status = 1"),
        ("Surv(time, status)", lambda s: 1 - s, 0, "status = 0"),
        ("Surv(time, status)", lambda s: s.map({0: "No", 1: "Yes"}), None, "status = Yes"),
        ("Surv(time, status)", lambda s: s.map({0: "lost", 1: "dead"}), "dead", "status = dead"),
        ("Surv(time, status == 2)", lambda s: s * 2 + (1 - s) * (s.index % 2), None, "status == 2"),
        (
            "Surv(time, status == 'a,b')",
            lambda s: s.map({0: "c", 1: "a,b"}),
            None,
            "status == 'a,b'",
        ),
        ("Surv(event=status, time=time / 7)", lambda s: s, None, "status = 1"),
        ("Surv(0 * time, time, event=status)", lambda s: s, None, "status = 1"),
    ],
)
def test_every_coding_of_the_status_gives_one_fit(response, recode, event, said):
    data = times(0, effect=0.2)
    post = bs.fit(f"{response} ~ a + b + c", data.assign(status=recode(data.status)), event=event)
    np.testing.assert_allclose(post.inclusion, bs.fit(FORMULA, data).inclusion, atol=1e-9)
    assert f"for {data.status.sum()} events ({said})" in words(post)


@pytest.mark.parametrize("size", [2, 3])
def test_a_factor_with_few_rows_to_a_level_is_taken_as_strata(size):
    data = times(0, 120).assign(g=lambda d: d.index // size)
    post, asked = bs.fit(FORMULA, data, always="C(g)"), bs.fit(f"{FORMULA} + strata(g)", data)
    pd.testing.assert_frame_equal(post.coefficients, asked.coefficients)


def test_splitting_follow_up_changes_nothing():
    data = times(1, effect=0.2)
    cut = data.time * np.random.default_rng(0).random(len(data))
    split = pd.concat([data.assign(start=0, time=cut, status=0), data.assign(start=cut)])
    whole, parts = bs.fit(FORMULA, data), bs.fit("Surv(start, time, status) ~ .", split)
    np.testing.assert_allclose(parts.inclusion, whole.inclusion, atol=1e-8)
    np.testing.assert_allclose(parts.models["risk"], whole.models["risk"], rtol=1e-5)
    np.testing.assert_allclose(
        *(each.predict_survival(data[:3], [1]) for each in (whole, parts)), atol=0.004
    )


@pytest.mark.parametrize(
    ("formula", "change", "options", "message"),
    [
        (FORMULA, {"status": 0}, {}, "no events"),
        (FORMULA, {"time": lambda d: d.time - 0.1}, {}, "cannot be negative, but 'time'"),
        (FORMULA, {"status": lambda d: d.index % 3}, {}, r"3 codes .* status == 2\)"),
        (FORMULA, {"status": lambda d: d.status * 9}, {}, "event="),
        (FORMULA, {"time": lambda d: np.where(d.a > 0, "soon", "late")}, {}, "time 'time' must be"),
        ("Surv(time, time, status) ~ a", {}, {}, "stop must come after the start"),
        ("Surv(time, status, type='left') ~ a", {}, {}, "Write Surv"),
        ("Surv() ~ a", {}, {}, "Write Surv"),
        ("time ~ a", {}, {"family": "cox"}, "Write Surv"),
        (FORMULA, {}, {"family": "gaussian"}, "leave family out"),
        (FORMULA, {"w": 2}, {"weights": "w"}, "precision weights"),
        (FORMULA, {}, {"prior": bs.priors.UnitInformation()}, "partial likelihood lacks"),
        (f"{FORMULA} + a:strata(status)", {}, {}, r"x:C\(site\)"),
        (f"{FORMULA} + strata(a > 0)", {}, {}, "one column's name"),
        (f"{FORMULA} + (1 | g)", {"g": lambda d: d.index % 9}, {}, "cluster='g'"),
        ("time ~ a + strata(status)", {}, {}, r"always='C\(status\)'"),
        (FORMULA, {"z": lambda d: 1 - d.status}, {"always": "z"}, "by 'z'.*flat priors"),
        (
            f"{FORMULA} + z",
            {"z": lambda d: 1 - d.status},
            {"prior": bs.priors.BIC()},
            "by 'z'.*monotone",
        ),
    ],
)
def test_bad_input_is_named(formula, change, options, message):
    with pytest.raises(bs.InputError, match=message):
        bs.fit(formula, times(0).assign(**change), **options)


@pytest.mark.parametrize(
    "column",
    [
        lambda d: 1 - d.status,
        lambda d: -d.time.rank(),
        lambda d: np.where(d.time == d.time[d.status == 1].nsmallest(9).max(), "once", "rest"),
    ],
    ids=["no events", "the whole order", "a label seen once"],
)
@pytest.mark.parametrize("response", ["Surv(time, status)", "Surv(time / 2, time, status)"])
def test_a_monotone_likelihood_is_finite(column, response):
    data = times(0, 80).assign(z=column)
    post = bs.fit(f"{response} ~ a + z", data)
    tables = (
        post.coefficients,
        post.predict_interval(),
        post.predict_survival_interval(data[:9], [1]),
    )
    assert all(np.isfinite(each).all(axis=None) for each in tables)
    assert np.isfinite(post.models["risk"]).all()
    assert "one side only" in words(post) or column(data).dtype.kind != "i"


def test_what_no_risk_set_compares_is_left_out():
    data = times(0).assign(site=lambda d: d.index % 4)
    data.loc[data.site == 3, "status"] = 0
    data = data.assign(size=data.site**2, extra=data.b * (data.site == 3))
    post = bs.fit(f"{FORMULA} + size + extra + strata(site)", data)
    without = bs.fit(f"{FORMULA} + strata(site)", data[data.site < 3])
    np.testing.assert_allclose(post.inclusion, without.inclusion, atol=1e-8)
    assert "'size', 'extra'. Each is constant among the rows that are compared" in words(post)
    assert (post.predict_survival(data[3:4], [1, 9]) == 1).all(axis=None)
    with pytest.raises(bs.InputError, match="none that the fit saw"):
        post.predict_survival(data[:1].assign(site=7), [1])


@pytest.mark.parametrize("case", ["efron", "ties", "late"])
def test_one_models_curves_are_near_survfits(case):
    """With 137 rows, the mean of a curve's posterior is not quite the curve at the estimates."""
    model = fit(case, prior=bs.priors.BIC()).model(TERMS)
    found = model.predict_survival(veteran().iloc[[0, 49, 99]], [3, 30]).to_numpy().ravel()
    np.testing.assert_allclose(found, FROM_R[case]["survival"], atol=0.03)


def test_averaged_curves_are_the_mean_of_the_models(post):
    new, at, models = veteran()[:5], [0, 30, 90, 2000], post.models[:8]
    curves = [post.model(terms).predict_survival(new, at) for terms in models["terms"]]
    table = post.predict_survival_interval(new, at)
    np.testing.assert_allclose(
        table["mean"], np.average(curves, 0, models["probability"]), atol=0.006
    )
    assert (table["mean"][0] == 1).all()
    assert ((table["lower"] <= table["mean"]) & (table["mean"] <= table["upper"])).all(axis=None)
    pd.testing.assert_frame_equal(
        post.predict_survival(new[2:3], [90]), table["mean"].loc[[2], [90]]
    )


def test_limits_cover_the_true_curve():
    new, hits = pd.DataFrame({"a": [-1, 1], "b": 0, "c": 0}), []
    truth = np.exp(-np.outer(np.exp(0.7 * new.a), [0.3, 1]))
    for seed in range(25):
        table = bs.fit(FORMULA, times(seed, 120)).predict_survival_interval(new, [0.3, 1], 0.8)
        hits.append((table["lower"] < truth) & (truth < table["upper"]))
    assert 0.65 < np.mean(hits) < 0.93


def test_the_summary_says_when_hazards_are_not_proportional(post):
    assert "not proportional: the hazard ratio rises with time for 'karno'." in words(post)
    assert "not proportional" not in words(bs.fit(FORMULA, times(0, 2000)))
    rng, data = np.random.default_rng(0), times(0, 400)
    crossing = data.assign(b=1 * (data.b > 0), status=1)
    crossing["time"] = rng.weibull(np.where(crossing.b, 0.6, 1.6))
    assert "falls with time for 'b'" in words(bs.fit(FORMULA, crossing))


@pytest.mark.parametrize(
    "method", [bs.methods.Sample(), bs.methods.MC3(), bs.methods.ReversibleJump(20_000)], ids=repr
)
def test_every_method_agrees(post, method):
    np.testing.assert_allclose(fit("efron", method=method).inclusion, post.inclusion, atol=0.04)


@pytest.mark.parametrize(
    "prior", [bs.priors.Robust(), bs.priors.HyperGN(), bs.priors.EmpiricalBayes("global")], ids=repr
)
def test_other_priors_find_the_signal(prior):
    post = bs.fit(FORMULA, times(0), prior=prior)
    assert post.recommended_model.terms == ("a",)


def test_it_searches_and_chooses(post):
    formula = f"Surv(time, status) ~ {' + '.join(TERMS)}"
    assert bs.search(formula, veteran()).highest_model.terms == post.highest_model.terms
    assert post.best_model.terms == ("celltype", "karno")
    assert {"celltype", "karno"} <= {*post.choose("log").terms}
    new, models = veteran()[:40], post.models["terms"][:10]
    gaps = [(np.log(post.model(m).predict(new) / post.predict(new)) ** 2).sum() for m in models]
    assert post.choose(at=new).choice.expected_loss == pytest.approx(min(gaps), rel=0.02)
    for call in (
        post.log_predictive_density,
        lambda new: post.predict_interval(new, kind="observation"),
    ):
        with pytest.raises(bs.InputError, match="predict_survival"):
            call(veteran())


def test_it_is_saved_plotted_and_reported(tmp_path):
    post, new = fit("late"), veteran()[:2].set_axis(["$a$", "b"])
    post.save(tmp_path / "fit")
    for again in (bs.load(tmp_path / "fit"), pickle.loads(pickle.dumps(post))):
        assert str(again) == str(post)
        pd.testing.assert_frame_equal(again.predict_survival(new), post.predict_survival(new))
    from matplotlib.figure import Figure

    ax = post.plot.survival(new, ax=Figure().add_subplot())
    at, curve = ax.lines[1].get_data()
    np.testing.assert_allclose(curve, post.predict_survival(new, at).loc["b"])
    assert [each.get_text() for each in ax.get_legend().get_texts()] == ["$a$", "b"]
    expected, observed = post.plot.fitted(ax=Figure().add_subplot()).lines[0].get_data()
    assert expected.sum() == pytest.approx(observed.sum(), rel=0.02)
    post.report(tmp_path / "fit.html")
    assert "percentiles of the relative hazard" in (tmp_path / "fit.html").read_text()


def test_cross_validation_scores_each_fold_on_its_own():
    data = times(2, 150)
    table, logs, pairs = bs.cross_validate(FORMULA, data, folds=data.index % 3), [], []
    for fold in range(3):
        held = data[data.index % 3 == fold]
        risk = np.log(bs.fit(FORMULA, data.drop(held.index)).predict(held))
        for i in held.index[held.status == 1]:
            logs.append(risk[i] - special.logsumexp(risk[held.time >= held.time[i]]))
            pairs += list(risk[held.time > held.time[i]] < risk[i])
    assert table.loc["average", "log_score"] == pytest.approx(np.mean(logs), abs=1e-6)
    assert table.loc["average", "concordance"] == pytest.approx(np.mean(pairs), abs=1e-3)
    with pytest.raises(bs.InputError, match="fewer folds"):
        bs.cross_validate("Surv(time, status) ~ a", data[:8], folds=8)


def test_held_out_standard_errors_allow_for_clusters():
    copies = pd.concat([times(2, 90).assign(person=range(90))] * 4)
    apart, together = (
        bs.cross_validate("Surv(time, status) ~ a", copies, folds=copies.person % 2, **each)
        for each in ({}, {"cluster": "person"})
    )
    ratio = together.loc["full", "concordance_se"] / apart.loc["full", "concordance_se"]
    assert ratio == pytest.approx(2, rel=0.05)


def test_clusters_undo_copies_of_the_rows():
    data = times(3, 300, effect=0.25).assign(person=range(300))
    copies = bs.fit(
        FORMULA,
        pd.concat([data] * 4),
        cluster="person",
        prior=bs.priors.AIC(),
        family=bs.families.Cox("breslow"),
    )
    once = bs.fit(FORMULA, data, prior=bs.priors.AIC())
    assert copies.errors == "robust"
    # R's coxph(..., cluster=person) gives these, with no allowance for the number of clusters.
    found = copies.model(["a", "b", "c"]).coefficients
    np.testing.assert_allclose(found["mean"], [0.24570, -0.07257, 0.07514], atol=1e-4)
    np.testing.assert_allclose(found["sd"], [0.07408, 0.08185, 0.06661], rtol=0.05)
    np.testing.assert_allclose(copies.predict(data), once.predict(), rtol=0.1)
    np.testing.assert_allclose(
        *(each.predict_survival(data[:5], [1]) for each in (copies, once)), atol=0.02
    )
    assert "robust to dependence" in words(copies)


@pytest.mark.parametrize("case", ["late", "sets"])
def test_other_processes_give_the_same_bits(case):
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        remote = fit(case, executor=executor, threads=None)
    pd.testing.assert_series_equal(remote.inclusion, fit(case).inclusion, check_exact=True)


@pytest.mark.parametrize(
    "space",
    [
        bs.spaces.Nested(),
        bs.spaces.Listed([["karno"], ["karno", "celltype"]]),
        bs.spaces.Subsets(max_size=2),
    ],
    ids=repr,
)
def test_a_space_only_leaves_models_out(post, space):
    models = fit("efron", space=space).models
    expected = [post.model(terms).log_bayes_factor for terms in models["terms"]]
    np.testing.assert_allclose(models["log_bayes_factor"], expected, atol=1e-8)


def test_more_candidates_than_rows():
    data = times(0, 100, effect=1.2)
    data = data.join(pd.DataFrame(np.random.default_rng(1).normal(size=(100, 150))).add_prefix("x"))
    post = bs.fit("Surv(time, status) ~ .", data, method=bs.methods.Sample(tolerance=0.05))
    assert post.median_model.terms == ("a",)
