import numpy as np
import pytest

from bayesift.design import Design, build_design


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
    expected = build_design(f"y ~ {term}", double).rows().candidates()
    for fitted in (double, single):
        design = Design.from_stored(*build_design(f"y ~ {term}", fitted).to_stored())
        for new in (None, double, single):
            np.testing.assert_array_equal(design.rows(new).candidates(), expected)


def test_numbers_stay_as_stored_if_no_row_crosses_a_step(single):
    design = build_design("y ~ dose + I(dose < 0.5)", single)
    np.testing.assert_array_equal(design.rows().candidates()[:, 0], single.dose)


def test_a_design_saved_without_the_rule_reads_new_rows_as_it_read_its_own(single):
    widened = single.astype({"dose": np.float64})
    meta, arrays = build_design("y ~ I(dose <= 0.2)", widened).to_stored()
    del meta["layout"]["restores_decimals"]
    found = Design.from_stored(meta, arrays).rows(single).candidates()[:, 0]
    np.testing.assert_array_equal(found, widened.dose <= 0.2)
