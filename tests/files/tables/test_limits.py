import pytest
from table_samples import ORDINARY

from bayesift.errors import InputError
from bayesift.files.tables import limits, read_table


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    path = tmp_path / "huge.csv"
    with path.open("wb") as file:
        file.truncate(limits.MOST_BYTES + 1)
    with pytest.raises(InputError, match="limit of 4 GiB"):
        read_table(path)


@pytest.mark.parametrize("kind", ["clean", "workbook", "Parquet", "Stata"])
@pytest.mark.parametrize("limit", ["MOST_COLUMNS", "MOST_CELLS"])
def test_a_table_past_the_limits_of_shape_is_refused(read, monkeypatch, kind, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="limit"):
        read(ORDINARY[kind])


def test_a_workbook_is_measured_unpacked(read, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", len(ORDINARY["workbook"]))
    with pytest.raises(InputError, match="limit"):
        read(ORDINARY["workbook"])
