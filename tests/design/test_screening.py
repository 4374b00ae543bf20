import numpy as np
import pandas as pd
import pytest
from designs import build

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
    design = build("y ~ .", data[:rows])
    assert design.candidate_names == ("a", "b", "g[T.q]", "g[T.r]", "near")
    assert design.not_estimable == ("same", "rounded", "one")
    assert design.copies == {"shifted": "a", "tiny": "a", "code": "g"}
    assert all(repr(name) in "".join(design.notes) for name in ("same", "one", "tiny", "code"))
    assert design.reduction.factor.flags.f_contiguous


def test_a_copy_in_single_precision_is_still_a_copy(data):
    data = data[["y", "a", "b"]].assign(inches=data.b / 2.54, year=np.arange(1e7, 1e7 + 60))
    design = build("y ~ .", data.astype(np.float32))
    assert (design.candidate_names, design.copies) == (("a", "b", "year"), {"inches": "b"})


def test_the_kept_term_stands_for_a_copied_parent(data):
    design = build("y ~ a + twin * b", data.assign(twin=2 * data.a))
    assert design.terms[-1].parents == ("a", "b")
    design = build("y ~ a:b + product * c", data.assign(product=data.a * data.b))
    assert design.copies == {"a:b": "product"}


def test_what_fixed_effects_absorb_is_not_estimable(data):
    data["latitude"] = data.g.map({"p": 51.3, "q": 48.1, "r": 0.7})
    design = build("y ~ latitude * a", data, always="g")
    assert design.not_estimable == ("latitude",)
    assert design.terms[-1].parents == ("latitude", "a")
    with pytest.raises(InputError, match="No candidate can be estimated: 'latitude'"):
        build("y ~ latitude", data, always="g")


def test_redundant_base_columns_are_dropped(data):
    data = data.assign(region=data.g.map({"p": "n", "q": "n", "r": "s"}), total=data.a + data.b)
    design = build("y ~ c", data, always=["region", "a", "g", "b", "total"])
    assert design.base_names == ("Intercept", "a", "g[T.q]", "g[T.r]", "b")
    assert "'region[T.s]', 'total'" in design.notes[0]


@pytest.mark.parametrize("cell", [("p", "u"), ("p", "v"), ("r", "v")])
def test_an_empty_cell_costs_one_column(data, cell):
    data = data[(data.g != cell[0]) | (data.h != cell[1])]
    design = build("y ~ g*h", data)
    assert np.diff(design.starts).tolist() == [2, 1, 1]
    assert "empty cell" in design.notes[0]
    within = data.y - data.groupby(["g", "h"]).y.transform("mean")
    assert residual_share(design, ["g", "h", "g:h"]) == pytest.approx(within.var() / data.y.var())


def test_a_level_seen_once_is_kept(data):
    data.loc[100, "g"] = "z"
    design = build("y ~ a*g", data)
    assert np.diff(design.starts).tolist() == [1, 3, 2]


@pytest.mark.parametrize("terms", ["g h g:h a a:g", "g g:h", "g:h", "g g:a", "g g:h:a"])
def test_neither_order_nor_reference_changes_a_fit(data, terms):
    terms = terms.split()
    first = build("y ~ " + "+".join(terms), data)
    data["g"] = pd.Categorical(data.g, ["r", "p", "q"])
    second = build("y ~ " + "+".join(terms[::-1]), data)
    assert np.diff(first.starts).tolist() == np.diff(second.starts).tolist()[::-1]
    for size in range(1, len(terms) + 1):
        expected = residual_share(first, terms[:size])
        assert residual_share(second, terms[:size]) == pytest.approx(expected, rel=1e-12)


def test_the_base_needs_rows_to_spare(data):
    with pytest.raises(InputError, match="too few rows: 5, where a base model of 3 columns"):
        build("y ~ a", data[:5], always="g")
