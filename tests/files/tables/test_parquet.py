from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_samples import saved


def test_parquet_decimals_are_numbers_and_a_named_index_is_a_column(read):
    data = pd.DataFrame({"price": [Decimal("1.50")]}, index=pd.Index(["a"], name="shop"))
    frame = read(saved(data.to_parquet))
    assert frame.to_dict("list") == {"price": [1.5], "shop": ["a"]}
    assert frame["price"].dtype == float


@pytest.mark.parametrize(
    "kind", [pa.int64(), pa.uint64(), pa.decimal128(38, 0), pa.decimal128(38, 10)], ids=str
)
def test_long_parquet_codes_keep_their_last_digits(read, kind):
    firms = [10**17 + 1, 10**17 + 2]
    table = pa.table({"firm": pa.array([*firms, None], kind), "t": pa.array([1] * 3, "time64[ns]")})
    assert read(saved(lambda file: pq.write_table(table, file)))["firm"].tolist() == [*firms, pd.NA]


def test_a_named_parquet_index_of_consecutive_years_is_a_column(read):
    data = pd.DataFrame({"y": [0.5, 1.5]}, index=pd.RangeIndex(1999, 2001, name="year"))
    assert read(saved(data.to_parquet)).to_dict("list") == {"y": [0.5, 1.5], "year": [1999, 2000]}


@pytest.mark.parametrize("kind", [pa.decimal128(10, 1), pa.decimal256(50, 12)], ids=str)
def test_parquet_decimals_equal_the_numbers_that_are_typed(read, kind):
    typed = [f"{tenths / 10}" for tenths in range(-99, 100)]
    table = pa.table({"dose": pa.array([*map(Decimal, typed), None], kind)})
    column = read(saved(lambda file: pq.write_table(table, file)))["dose"]
    np.testing.assert_array_equal(column, [*map(float, typed), np.nan])
