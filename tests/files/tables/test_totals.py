import numpy as np
import pandas as pd
import pytest
from table_samples import workbook

from bayesift.errors import InputError


def measurements(centre=50):
    values = np.random.default_rng(0).normal(centre, 5, (40, 2))
    return pd.DataFrame(values, [f"p{k}" for k in range(40)], ["y", "x"])


@pytest.mark.parametrize("first_name", ["id", ""])
@pytest.mark.parametrize(
    ("closing", "row"),
    [
        (",{y},{x}", 42),
        (",{y},", 42),
        ("Summe,{y},{x}", 42),
        ("Summe,{y},50.1", 42),
        ("Total,{y},{x}\nSD,5,5", 42),
        ("Total,{y},{x}\nSource: survey,,", 42),
        ("Mittel,50,50\nSD,5,5\nSumme,{y},{x}", 44),
    ],
)
def test_totals_are_known_by_their_arithmetic(read, first_name, closing, row):
    data = measurements()  # As in a spreadsheet, the sums are of digits that are not saved.
    text = data.round(1).to_csv(index_label=first_name) + closing.format(**data.sum().round(1))
    gap_in_labels = not first_name and closing.startswith(",")
    cause = "Column 1 has no name" if gap_in_labels else f"Row {row} holds the sums"
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("first_name", ["id", ""])
@pytest.mark.parametrize(
    ("closing", "cause"),
    [
        ({"M": "mean", "SD": "std"}, "Row 42 holds the means.*row 43 their standard"),
        ({"N": "count", "Streuung": "std", "Mittel": "mean"}, "Row 44 holds the means.*row 43"),
        ({"Mean": "mean"}, "Row 42 is labelled 'Mean'"),
        ({"Mean:": "mean", "Min": "min", "Max": "max"}, "Row 42 is labelled 'Mean:'"),
        ({"Average": "mean", "Median": "median"}, "Row 42 is labelled 'Average'"),
        ({"Average": "mean", "Min": "min", "Max": "max"}, "Row 42 is labelled 'Average'"),
        ({"50%": "median", "75%": "mean", "max": "max"}, "Row 42 is labelled '50%'"),
    ],
)
def test_closing_means_are_known_by_their_label_or_beside_sds(read, first_name, closing, cause):
    data = measurements()
    summary = data.agg([*closing.values()]).set_axis([*closing])
    with pytest.raises(InputError, match=cause):
        read(pd.concat([data, summary]).round(1).to_csv(index_label=first_name))


def test_totals_of_both_signs_in_a_workbook(read):
    data = measurements(centre=0)
    rows = [list(data), *data.to_numpy().tolist(), data.sum().tolist()]
    with pytest.raises(InputError, match="Row 42 holds the sums of the rows above it in 'y', 'x'"):
        read(workbook(data=rows))


@pytest.mark.parametrize(
    "columns",
    [
        {"a": [1, 2, 3], "b": [2, 3, 5]},
        {"a": [0, 1, 0, 0, 0, 1], "b": [0, 0, 1, 0, 0, 1]},
        {"a": [-1, 1, -1, 1, 0, 0], "b": [-1.5, -1.5, 1.5, 1.5, 0, 0]},
        {"a": [3, 1, 4, 1, 5, 9], "cumulative": [3, 4, 8, 9, 14, 23]},
        {"a": [3, 1, 4, 1, 5, 9], "doubling": [1, 1, 2, 4, 8, 16]},
        {"dose": [2**i for i in range(14)], "dilution": [5 * 2**i for i in range(14)]},
        {"a": [3, 1, 4, 1, 5, 900], "b": [1, 2, 3, 4, 5, 700]},
        {"a": [0, 1, 1, 0, 1, 1, 4], "b": [2, 0, 0, 1, 0, 0, 0]},
        {"a": [-1, 1, -1, 1, 0, 1], "b": [-1, -1, 1, 1, 0, 1]},
        {"a": [3, 1, 4, 1, 5], "rating": ["good", "poor", "good", "average", "good"]},
        {"a": [3, 1, 4, 1, 5], "resection": ["partial", "none", "partial", "total", "partial"]},
        {"a": [1] + [0, 2] * 40 + [1, 1], "b": [1] + [2, 0] * 40 + [1, 1]},
        {"a": [np.inf, -np.inf, 1, 2, 3, np.inf], "b": [1, 2, 3, 4, 5, 6]},
    ],
    ids=[
        "few rows",
        "0 and 1",
        "centred",
        "cumulative",
        "doubling",
        "dilutions",
        "outlier",
        "counts",
        "centre point",
        "rating",
        "level named total",
        "mean and SD of 1",
        "infinite",
    ],
)
def test_real_rows_are_not_taken_for_totals(read, columns):
    assert read(pd.DataFrame(columns).to_csv(index=False)).to_dict("list") == columns
