import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from designs import build, reloaded


@pytest.fixture
def flags(data):
    return data.assign(s=data.c > 0, t=data.b > 1.5)


@pytest.mark.parametrize(
    "terms", ["s/a", "s:a", "s*a", "s:t", "s/t", "g:s", "s/g", "s:t:a", "bs(a, df=4) + s + a:s"]
)
@pytest.mark.parametrize("always", [None, "t"])
def test_a_boolean_is_coded_as_its_text_would_be(flags, terms, always):
    text = flags.assign(**{name: np.where(flags[name], "yes", "no") for name in "st"})
    expected = build(f"y ~ b + {terms}", text, always=always)
    design = reloaded(build(f"y ~ b + {terms}", flags, always=always))
    assert design.terms == expected.terms
    np.testing.assert_array_equal(design.rows(flags).candidates(), expected.rows().candidates())


@pytest.mark.parametrize(
    "kind",
    [
        pl.from_pandas,
        pa.table,
        lambda d: d.astype({"s": object}),
        lambda d: d.astype({"s": "boolean"}),
        lambda d: d.astype({"s": "bool[pyarrow]"}),
    ],
)
def test_any_type_of_boolean_has_a_slope_for_each_value(flags, kind):
    assert build("y ~ s/a", kind(flags)).candidate_names == ("s", "s[False]:a", "s[True]:a")


def test_a_condition_is_a_boolean_and_a_number_is_not(flags):
    slopes = np.column_stack([flags.a * ~flags.s, flags.a * flags.s])
    np.testing.assert_array_equal(build("y ~ I(c > 0):a", flags).rows().candidates(), slopes)
    assert build("y ~ I(1 * s):a", flags).candidate_names == ("I(1 * s):a",)


def test_a_boolean_beside_its_margins_keeps_its_name_and_takes_a_share(flags):
    design = build("y ~ s*a", flags)
    assert design.candidate_names == ("s", "a", "s:a")
    assert design.rows({"s": [0.25], "a": [2]}).candidates().tolist() == [[0.25, 2, 0.5]]
