import warnings

import numpy as np
import pytest
from designs import build, reloaded


@pytest.mark.parametrize("cell", [("p", "u"), ("q", "u"), ("r", "v")])
@pytest.mark.parametrize("formula", ["y ~ g*h", "y ~ g:h", "y ~ h/g", "y ~ g:h:a"])
def test_a_new_row_in_an_empty_cell_is_pointed_out(data, formula, cell):
    empty = (data.g == cell[0]) & (data.h == cell[1])
    design = reloaded(build(formula, data[~empty]))
    with pytest.warns(
        UserWarning, match=f"no fitted row has, in 10 rows, first at row {empty.idxmax()}"
    ):
        design.rows(data)
    with warnings.catch_warnings(action="error"):
        design.rows(data[~empty].assign(a=9.0))


@pytest.mark.parametrize("always", [None, "s*t"])
@pytest.mark.parametrize("kind", [bool, int, lambda flag: "yes" if flag else "no"])
def test_so_is_one_that_left_the_interaction_with_no_column(data, kind, always):
    data["s"], data["t"] = (data.a > 0).map(kind), (data.c > 0).map(kind)
    design = reloaded(build("y ~ b + s*t", data[(data.a < 0) | (data.c < 0)], always=always))
    with pytest.warns(UserWarning, match="combination for 's:t'"):
        design.rows(data)


def test_so_is_a_slope_in_a_cell_where_nothing_varied(data):
    data["a"] = data.a.where(data.g != "q", 1.0)
    design = build("y ~ g*a", data)
    with pytest.warns(UserWarning, match="'g:a'.* row 1\\."):
        design.rows({"g": ["p", "q", "q"], "a": [2.0, 2.0, 1.0]})


def test_a_model_that_does_not_read_the_cell_is_silent(data):
    design = build("y ~ g*h", data[(data.g != "p") | (data.h != "u")])
    with warnings.catch_warnings(action="error"):
        assert np.ptp(design.rows(data, terms=[0]).candidates([0])) == 1
