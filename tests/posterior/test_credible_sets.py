import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import subspace_angles

import bayesift as bs
from bayesift.posterior.spans import Spans


def twins(seed, rows=200, groups=3, size=3, within=0.98, between=0.0, effects=(0.5, 0.5, 0)):
    """Groups of near copies. The first column of each has the effect."""
    rng = np.random.default_rng(seed)
    x = np.sqrt(between) * rng.normal(size=(rows, 1))
    x = x + np.sqrt(within - between) * rng.normal(size=(rows, groups)).repeat(size, axis=1)
    x += np.sqrt(1 - within) * rng.normal(size=x.shape)
    names = [f"{letter}{j}" for letter in "abcdefghijklmnopqrst"[:groups] for j in range(size)]
    y = x[:, ::size][:, : len(effects)] @ effects + rng.normal(size=rows)
    return pd.DataFrame(x, columns=names).assign(y=y)


def letters(sets):
    return sorted("".join(sorted({name[0] for name in terms})) for terms in sets["terms"])


def held_by(post, terms):
    """From the list of all models."""
    models = post.models
    return models["probability"][[bool({*terms} & {*each}) for each in models["terms"]]].sum()


@pytest.mark.parametrize("seed", range(12))
def test_sets_are_probable_pure_disjoint_and_have_no_term_to_spare(seed):
    rng = np.random.default_rng(seed)
    data = twins(seed, within=rng.uniform(0.8, 0.99), between=rng.uniform(0, 0.7))
    level, least = rng.choice([0.8, 0.95]), rng.choice([0, 0.5, 0.8])
    post = bs.fit("y ~ .", data, errors="classical")
    sets = post.credible_sets(level, least)
    assert len(sets)
    for terms, probability, purity in sets.itertuples(index=False):
        assert probability == pytest.approx(held_by(post, terms), abs=1e-9)
        assert probability >= level
        assert purity == pytest.approx(data[[*terms]].corr().abs().min(axis=None))
        assert purity >= least
        assert all(held_by(post, {*terms} - {term}) < level for term in terms)
        assert post.inclusion[[*terms]].is_monotonic_decreasing
    named = [*itertools.chain(*sets["terms"])]
    assert len(named) == len({*named})
    left, close = post.inclusion.index.drop(named), data.corr().abs()
    for size in range(1, len(left) + 1):
        for group in itertools.combinations(left, size):
            if close.loc[[*group], [*group]].min(axis=None) >= least:
                assert held_by(post, group) < level


@pytest.mark.parametrize("seed", range(4))
def test_two_correlated_signals_are_two_sets(seed):
    data = twins(seed, rows=600, groups=2, size=5, within=0.995, between=0.6, effects=(0.5, 0.5))
    assert letters(bs.fit("y ~ .", data).credible_sets()) == ["a", "b"]


def test_noise_has_no_set():
    sets = bs.fit("y ~ .", twins(0, effects=(0,))).credible_sets()
    assert sets.empty
    assert list(sets) == ["terms", "probability", "min_correlation"]


def test_copies_follow_their_term():
    data = twins(0, within=0.5, effects=(1,))
    sets = bs.fit("y ~ .", data.assign(same=data.a0, minus=-2 * data.a0)).credible_sets()
    assert sets.round(6).to_numpy().tolist() == [[("a0", "same", "minus"), 1, 1]]


@pytest.mark.parametrize("method", [bs.methods.Certify(), bs.methods.Sample(), bs.methods.MC3()])
def test_every_method_gives_the_exact_sets(method):
    data = twins(1, groups=4, within=0.999)
    exact = bs.fit("y ~ .", data).credible_sets()
    sets = bs.fit("y ~ .", data, method=method, threads=1).credible_sets()
    assert letters(sets) == ["a", "b"]
    assert [*map(set, sets["terms"])] == [*map(set, exact["terms"])]
    assert sets["probability"].to_numpy() == pytest.approx(exact["probability"], abs=0.01)


def test_a_glm_keeps_its_sets_when_saved(tmp_path):
    data = twins(2, rows=400, effects=(1, 1))
    post = bs.fit("y ~ .", data.assign(y=data.y > 0), family="binomial")
    post.save(tmp_path / "fit")
    assert letters(post.credible_sets()) == ["a", "b"]
    pd.testing.assert_frame_equal(bs.load(tmp_path / "fit").credible_sets(), post.credible_sets())


def test_factors_are_as_close_as_their_spans_given_the_base():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4, 100)) + rng.normal(size=100)
    data = pd.DataFrame({"u": x[0], "w": x[1], "y": rng.normal(size=100)})
    data = data.assign(f=pd.qcut(x[2], 3, list("abc")), g=pd.qcut(x[3], 4, list("abcd")))
    design = bs.fit("y ~ f + u + g", data, always="w")._problem.design
    base = np.column_stack([np.ones(100), data.w])
    parts = [pd.get_dummies(data[[n]], drop_first=True).to_numpy(float) for n in "fug"]
    parts = [each - base @ np.linalg.lstsq(base, each)[0] for each in parts]
    expected = [[np.cos(subspace_angles(a, b).min()) for b in parts] for a in parts]
    spans = Spans.of(design, np.arange(3))
    assert spans.correlations(spans) == pytest.approx(np.array(expected))
    assert spans.take(np.array([2])).correlations(spans)[0] == pytest.approx(expected[2])


@pytest.mark.parametrize("given", [{"level": 95}, {"level": 0}, {"min_correlation": -0.1}])
def test_refuses_what_is_no_probability_or_correlation(hald, given):
    with pytest.raises(bs.InputError, match=next(iter(given))):
        bs.fit("y ~ .", hald).credible_sets(**given)


@pytest.fixture(scope="module")
def wide():
    data = twins(3, groups=20, within=0.995)
    return bs.fit("y ~ .", data.assign(again=data.b0), threads=1)


def test_a_wide_fit_leads_with_its_sets(wide, hald, tmp_path):
    text = str(wide)
    assert text.index("Credible sets") < text.index("b0 (or again) (") < text.index("Recommended")
    assert "Credible sets" not in str(bs.fit("y ~ .", hald))
    wide.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.index("<h3>Credible sets") < page.index("Recommended")
    assert 'alt="Plot: credible sets"' in page


def test_export(wide, tmp_path):
    wide.export("credible_sets", tmp_path / "sets.csv")
    read, sets = pd.read_csv(tmp_path / "sets.csv"), wide.credible_sets()
    assert [tuple(each.split(", ")) for each in read["terms"]] == list(sets["terms"])
    assert read["probability"].to_numpy() == pytest.approx(sets["probability"])


def test_the_plot_marks_each_set_at_its_terms(wide):
    from matplotlib.figure import Figure

    ax = wide.plot.credible_sets(ax=Figure().add_subplot())
    others, *lines = ax.get_lines()
    for line, terms in zip(lines, wide.credible_sets()["terms"], strict=True):
        kept = [term for term in terms if term != "again"]
        assert list(wide.inclusion.index[line.get_xdata()]) == kept
        assert line.get_ydata() == pytest.approx(wide.inclusion[kept])
    assert len(others.get_xdata()) + sum(len(line.get_xdata()) for line in lines) == 60
