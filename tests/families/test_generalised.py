"""What counts as an observation in a generalised linear model."""

import naive_glm as naive
import numpy as np
import pandas as pd
import pytest

import bayesift as bs
from bayesift.priors import AIC, BIC, GPrior, HyperGN, Robust, UnitInformation
from bayesift.problem import Problem


def follow_up(pieces):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "c"])
    time = rng.exponential(20 * np.exp(-0.25 * data.a - 0.2 * data.b))
    data = data.assign(y=1 * (time < 8), t=time.clip(max=8) / pieces).loc[data.index.repeat(pieces)]
    return data.assign(y=data.y * ~data.index.duplicated("last"))


def test_splitting_follow_up_changes_nothing():
    whole, *split = (
        bs.fit("y ~ a + b + c", follow_up(pieces), family="poisson", offset="log(t)")
        for pieces in (1, 10, 100)
    )
    assert whole.inclusion.between(0.05, 0.95).any()
    for post in split:
        np.testing.assert_allclose(post.inclusion, whole.inclusion, atol=1e-9)


def test_the_effective_g_is_the_events_for_counts_and_n_for_a_gaussian_response(hald):
    data, given = follow_up(1), {"family": "poisson", "offset": "log(t)"}
    default, events = (
        bs.fit("y ~ a + b", data, prior=prior, **given) for prior in (None, GPrior(data.y.sum()))
    )
    assert default.log_evidence == pytest.approx(events.log_evidence)
    effective, rows = (bs.fit("y ~ .", hald, prior=GPrior(g)) for g in ("effective", "n"))
    assert effective.log_evidence == rows.log_evidence


def with_levels_of_one_row(kind, count=1500):
    data, more = naive.simulate(kind, 120, levels=15), naive.simulate(kind, count, 1, count)
    more = more.assign(f="only" + more.f, size=more["size"] * (1 + 4 * (kind == "gamma")))
    return data, pd.concat([data, more], ignore_index=True)


PRIORS = [None, GPrior(), BIC(), AIC(), Robust(), HyperGN()]


@pytest.mark.parametrize(
    ("kind", "prior"),
    [(kind, prior) for kind in naive.FAMILIES for prior in PRIORS] + [("logit", UnitInformation())],
    ids=str,
)
def test_levels_of_one_row_change_nothing(kind, prior):
    few, many = (
        bs.fit("y ~ x0 + x1 + x2", data, always=["f", "z"], prior=prior, **naive.options(kind))
        for data in with_levels_of_one_row(kind)
    )
    np.testing.assert_allclose(many.inclusion, few.inclusion, atol=1e-7)
    assert many.log_evidence == pytest.approx(few.log_evidence, abs=1e-6)


@pytest.mark.parametrize("kind", ["poisson", "negative_binomial", "gamma"])
def test_such_a_level_is_predicted_at_its_own_response(kind):
    data = with_levels_of_one_row(kind, 200)[1]
    post = bs.fit("y ~ x0 + x1", data, always="f", **naive.options(kind))
    own = data[120:].query("y > 0")
    np.testing.assert_allclose(post.predict(own), own.y, rtol=0.1)


def test_a_row_with_a_column_of_its_own_does_not_count():
    data = naive.simulate("gamma", 40)
    marked = data.assign(odd=data.index == 0)
    without, with_column = (
        bs.fit("y ~ x0 + x1 + z", table, always=always, prior=BIC(), **naive.options("gamma"))
        for table, always in [(data[1:], ()), (marked, "odd")]
    )
    np.testing.assert_allclose(with_column.inclusion, without.inclusion, atol=1e-8)


def test_such_a_level_counts_alike_with_trials_and_written_out():
    data = with_levels_of_one_row("logit", 30)[1]
    rows = data.loc[data.index.repeat(data["size"])]
    rows = rows.assign(y=rows.groupby(level=0).cumcount() < rows.y)
    grouped, written = (
        bs.fit("y ~ x0 + x1 + z", table, family="binomial", always="f", prior=BIC(), **given)
        for table, given in [(data, {"trials": "size"}), (rows, {})]
    )
    assert grouped.log_evidence == pytest.approx(written.log_evidence)


def test_dimensions_that_count_every_row_give_the_textbook_criterion():
    """Results of the first release are opened with these."""
    data = with_levels_of_one_row("gamma", 20)[1]
    post = bs.fit("y ~ x0", data, always="f", prior=BIC(), **naive.options("gamma"))
    design, settings = post._problem.design, post._problem.settings
    whole = Problem.of(
        design, settings, bs.families.base.Family.dimensions(settings.family, design)
    )
    found = whole.evidence.log_bayes_factors(bs.model_list.ModelList.of([(0,)]))[0]
    null, own = (naive.log_marginal("gamma", data, terms, BIC(), ["f"]) for terms in ([], ["x0"]))
    assert found == pytest.approx(own - null, abs=1e-6)
