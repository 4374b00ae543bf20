import numpy as np
import pytest
from designs import build, reloaded


@pytest.fixture
def double(data):
    return data.assign(dose=np.tile([0.1, 0.2, 0.7, 0.9], 15))


@pytest.fixture
def single(double):
    return double.astype({"dose": np.float32})


@pytest.mark.parametrize(
    "term",
    [
        "I(dose <= 0.2)",
        "I(2 * dose == 1.4)",
        "C(floor(10 * dose))",
        "C(dose)",
        "C(dose, Treatment(0.7))",
    ],
)
def test_single_precision_falls_on_the_same_side_as_double(double, single, term):
    expected = build(f"y ~ {term}", double).rows().candidates()
    for fitted in (double, single):
        design = reloaded(build(f"y ~ {term}", fitted))
        for new in (None, double, single):
            np.testing.assert_array_equal(design.rows(new).candidates(), expected)


def test_numbers_stay_as_stored_if_no_row_crosses_a_step(single):
    design = build("y ~ dose + I(dose < 0.5)", single)
    np.testing.assert_array_equal(design.rows().candidates()[:, 0], single.dose)


@pytest.mark.parametrize("first", [1, 24_000])
def test_a_wave_that_is_only_rounding_is_not_estimable(data, first):
    waves = [f"{wave}(2*pi*{k}*t/12)" for k in range(1, 8) for wave in ("sin", "cos")]
    formula = f"y ~ {' + '.join(waves)} + a:sin(pi*t)"
    design = build(formula, data.assign(t=first + np.arange(60)))
    assert design.not_estimable == ("sin(2*pi*6*t/12)", "a:sin(pi*t)")
    assert design.copies == {
        "sin(2*pi*7*t/12)": "sin(2*pi*5*t/12)",
        "cos(2*pi*7*t/12)": "cos(2*pi*5*t/12)",
    }


def test_a_small_wave_is_estimable(data):
    assert not build("y ~ sin(1e-20 * a) + cos(1e-4 * b)", data).not_estimable


@pytest.mark.parametrize(
    "term", ["I(a*sin(pi*k))", "scale(sin(pi*k))", "tan(pi*k)", "sin(pi*(k%3))"]
)
def test_rounding_is_followed_through_an_expression(data, term):
    assert build(f"y ~ b + {term}", data).not_estimable == (term,)


def test_a_wave_at_the_edge_of_a_domain_is_estimable(data):
    terms = "sqrt(sin(pi*(k-1)/3)) + sqrt(-sin(pi + b)) + arccos(cos(a)) + I(sin(c) > 0)"
    assert not build(f"y ~ {terms}", data).not_estimable


def test_a_wrapped_angle_differs_from_its_measurement(data):
    angle = 2 * np.pi * np.arange(60) / 24
    data = data.assign(angle=angle, seen=np.arctan2(np.sin(angle), np.cos(angle)) + 0.01 * data.a)
    design = build("y ~ seen + arctan2(sin(angle), cos(angle))", data)
    assert not design.notes
    assert design.reduction.tolerance.max() < 1e-12
