import numpy as np
import pandas as pd
import pytest

from bayesift.design import build_design
from bayesift.errors import InputError


def residual_share(design, names):
    """RSS of the model with these terms, over the base model's."""
    columns = [j for term in design.terms if term.name in names for j in term.columns]
    return np.linalg.qr(design.reduction.factor[:, [*columns, -1]], mode="r")[-1, -1] ** 2


@pytest.mark.parametrize("rows", [60, 8])
def test_constants_and_copies_are_dropped_and_named(data, rows):
    data = data[["y", "a", "b", "g"]].assign(
        same=0.1,
        rounded=(data.b + 0.7) - data.b,
        one="level",
        shifted=1e6 - 3 * data.a,
        tiny=data.a * 1e-9,
        code=data.g.map({"p": "z", "q": "x", "r": "y"}),
        near=data.b + 1e-9 * data.c,
    )
    design = build_design("y ~ .", data[:rows])
    assert design.candidate_names == ("a", "b", "g[T.q]", "g[T.r]", "near")
    assert design.not_estimable == ("same", "rounded", "one")
    assert design.copies == {"shifted": "a", "tiny": "a", "code": "g"}
    assert all(repr(name) in "".join(design.notes) for name in ("same", "one", "tiny", "code"))
    assert design.reduction.factor.flags.f_contiguous


def test_a_copy_in_single_precision_is_still_a_copy(data):
    data = data[["y", "a", "b"]].assign(inches=data.b / 2.54, year=np.arange(1e7, 1e7 + 60))
    design = build_design("y ~ .", data.astype(np.float32))
    assert (design.candidate_names, design.copies) == (("a", "b", "year"), {"inches": "b"})


def test_the_kept_term_stands_for_a_copied_parent(data):
    design = build_design("y ~ a + twin * b", data.assign(twin=2 * data.a))
    assert design.terms[-1].parents == ("a", "b")
    design = build_design("y ~ a:b + product * c", data.assign(product=data.a * data.b))
    assert design.copies == {"a:b": "product"}


def test_what_fixed_effects_absorb_is_not_estimable(data):
    data["latitude"] = data.g.map({"p": 51.3, "q": 48.1, "r": 0.7})
    design = build_design("y ~ latitude * a", data, always="g")
    assert design.not_estimable == ("latitude",)
    assert design.terms[-1].parents == ("latitude", "a")
    with pytest.raises(InputError, match="No candidate can be estimated: 'latitude'"):
        build_design("y ~ latitude", data, always="g")


def test_redundant_base_columns_are_dropped(data):
    data = data.assign(region=data.g.map({"p": "n", "q": "n", "r": "s"}), total=data.a + data.b)
    design = build_design("y ~ c", data, always=["region", "a", "g", "b", "total"])
    assert design.base_names == ("Intercept", "a", "g[T.q]", "g[T.r]", "b")
    assert "'region[T.s]', 'total'" in design.notes[0]


@pytest.mark.parametrize("cell", [("p", "u"), ("p", "v"), ("r", "v")])
def test_an_empty_cell_costs_one_column(data, cell):
    data = data[(data.g != cell[0]) | (data.h != cell[1])]
    design = build_design("y ~ g*h", data)
    assert np.diff(design.starts).tolist() == [2, 1, 1]
    assert "empty cell" in design.notes[0]
    within = data.y - data.groupby(["g", "h"]).y.transform("mean")
    assert residual_share(design, ["g", "h", "g:h"]) == pytest.approx(within.var() / data.y.var())


def test_a_level_seen_once_is_kept(data):
    data.loc[100, "g"] = "z"
    design = build_design("y ~ a*g", data)
    assert np.diff(design.starts).tolist() == [1, 3, 2]


@pytest.mark.parametrize("terms", ["g h g:h a a:g", "g g:h", "g:h", "g g:a", "g g:h:a"])
def test_neither_order_nor_reference_changes_a_fit(data, terms):
    terms = terms.split()
    first = build_design("y ~ " + "+".join(terms), data)
    data["g"] = pd.Categorical(data.g, ["r", "p", "q"])
    second = build_design("y ~ " + "+".join(terms[::-1]), data)
    assert np.diff(first.starts).tolist() == np.diff(second.starts).tolist()[::-1]
    for size in range(1, len(terms) + 1):
        expected = residual_share(first, terms[:size])
        assert residual_share(second, terms[:size]) == pytest.approx(expected, rel=1e-12)


def test_the_base_needs_rows_to_spare(data):
    with pytest.raises(InputError, match="too few rows: 5, where a base model of 3 columns"):
        build_design("y ~ a", data[:5], always="g")


@pytest.mark.parametrize("first", [1, 24_000])
def test_a_wave_that_is_only_rounding_is_not_estimable(data, first):
    waves = [f"{wave}(2*pi*{k}*t/12)" for k in range(1, 8) for wave in ("sin", "cos")]
    formula = f"y ~ {' + '.join(waves)} + a:sin(pi*t)"
    design = build_design(formula, data.assign(t=first + np.arange(60)))
    assert design.not_estimable == ("sin(2*pi*6*t/12)", "a:sin(pi*t)")
    assert design.copies == {
        "sin(2*pi*7*t/12)": "sin(2*pi*5*t/12)",
        "cos(2*pi*7*t/12)": "cos(2*pi*5*t/12)",
    }


def test_a_small_wave_is_estimable(data):
    assert not build_design("y ~ sin(1e-20 * a) + cos(1e-4 * b)", data).not_estimable


@pytest.mark.parametrize(
    "term", ["I(a*sin(pi*k))", "scale(sin(pi*k))", "tan(pi*k)", "sin(pi*(k%3))"]
)
def test_rounding_is_followed_through_an_expression(data, term):
    assert build_design(f"y ~ b + {term}", data).not_estimable == (term,)


def test_a_wave_at_the_edge_of_a_domain_is_estimable(data):
    terms = "sqrt(sin(pi*(k-1)/3)) + sqrt(-sin(pi + b)) + arccos(cos(a)) + I(sin(c) > 0)"
    assert not build_design(f"y ~ {terms}", data).not_estimable


def test_a_wrapped_angle_differs_from_its_measurement(data):
    angle = 2 * np.pi * np.arange(60) / 24
    data = data.assign(angle=angle, seen=np.arctan2(np.sin(angle), np.cos(angle)) + 0.01 * data.a)
    design = build_design("y ~ seen + arctan2(sin(angle), cos(angle))", data)
    assert not design.notes
    assert design.reduction.tolerance.max() < 1e-12
