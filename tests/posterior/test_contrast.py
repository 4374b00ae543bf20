import naive_glm as naive
import numpy as np
import pytest
from scipy.special import expit

import bayesift as bs


def test_a_linear_difference_is_the_coefficient(hald):
    post = bs.fit("y ~ .", hald, always="x2")
    for name in ("x1", "x2", "x3"):
        found = post.contrast(hald.assign(**{name: hald[name] + 1}), hald)
        expected = post.coefficients.loc[name, ["mean", "lower", "upper"]]
        np.testing.assert_allclose(found, expected, atol=1e-6)
    np.testing.assert_allclose(post.contrast(hald, hald), 0, atol=1e-9)


@pytest.mark.parametrize(("kind", "scale"), [("logit", "odds_ratio"), ("poisson", "ratio")])
def test_a_ratio_for_one_unit_is_the_exponentiated_coefficient(kind, scale):
    data = naive.simulate(kind)
    model = bs.fit("y ~ x0 + x1", data, **naive.options(kind)).model(["x0", "x1"])
    found = model.contrast(data[:1].assign(x0=1), data[:1].assign(x0=0), scale)
    row = model.coefficients.loc["x0"]
    expected = np.exp([row["mean"] + row["sd"] ** 2 / 2, row["lower"], row["upper"]])
    np.testing.assert_allclose(found, expected, rtol=3e-3)


def test_an_average_risk_difference_beside_an_interaction():
    data = naive.simulate("logit")
    post = bs.fit("y ~ x0 * x1", data, **naive.options("logit"))
    intercept, x0, x1, both = post.draws(20_000, seed=1).to_numpy().T[:, :, None]
    rest = intercept + x1 * data.x1.to_numpy() + data.o.to_numpy()
    gaps = (expit(rest + x0 + both * data.x1.to_numpy()) - expit(rest)).mean(axis=1)
    found = post.contrast(data.assign(x0=1), data.assign(x0=0), level=0.8)
    np.testing.assert_allclose(found, [gaps.mean(), *np.quantile(gaps, [0.1, 0.9])], atol=1e-3)


def test_refusals_and_incomplete_rows(hald):
    post = bs.fit("y ~ .", hald.assign(y=hald.y - hald.y.mean()), missing="drop")
    for scale, b, message in [
        ("odds_ratio", hald, "no odds"),
        ("ratio", hald, "either sign"),
        ("log", hald, "scale must be one of"),
        ("difference", hald[:0], "at least one row"),
    ]:
        with pytest.raises(bs.InputError, match=message):
            post.contrast(hald, b, scale)
    assert post.contrast(hald, hald.assign(x1=hald.x1.where(hald.x1 > 1))).isna().all()


@pytest.mark.parametrize("response", ["log(wage)", "log10(wage / 1000)", "I(100 * log(wage))"])
def test_a_logged_response_has_the_ratio_of_the_amounts(response):
    rng = np.random.default_rng(0)
    sex = np.arange(400) % 2
    data = {"sex": sex, "wage": np.exp(3 + 0.2 * sex + 0.3 * rng.normal(size=400))}
    row = bs.fit("log(wage) ~ sex", data).coefficients.loc["sex"]
    found = bs.fit(f"{response} ~ sex", data).contrast({"sex": [1]}, {"sex": [0]}, "ratio")
    expected = np.exp([row["mean"] + row["sd"] ** 2 / 2, row["lower"], row["upper"]])
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_another_transformation_has_no_ratio(hald):
    with pytest.raises(bs.InputError, match=r"'sqrt\(y\)' would depend on its units"):
        bs.fit("sqrt(y) ~ .", hald).contrast(hald[:1], hald[1:2], "ratio")
