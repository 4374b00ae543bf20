import pytest

from bayesift.files.tables import TableOptions, read_table


@pytest.fixture
def read(tmp_path):
    def read(content, name="data", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, TableOptions(**options))

    return read
