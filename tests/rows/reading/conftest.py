import math

import pytest

from snugfit import Reading
from snugfit.rows.reading import bulk, delimited, files, open_table, parquet
from snugfit.rows.table import Labels


def listed_values(table, columns):
    """Each column as a plain list, with None for a gap."""
    found = {column.name: [] for column in columns}
    for part in table.parts(columns):
        for chunk in part():
            for name, values in chunk.values.items():
                if isinstance(values, Labels):
                    items = [None if code < 0 else values.levels[code] for code in values.codes]
                else:
                    items = [None if math.isnan(value) else value for value in values.tolist()]
                assert len(items) == chunk.count
                found[name] += items
    return found


@pytest.fixture(scope="session")
def read():
    """Read every column of a source, or the `trained` ones, with these options."""

    def read(source, trained=None, **options):
        table = open_table(source, Reading(**options))
        return listed_values(table, trained or table.columns(table.names))

    return read


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(params=["small", "large", "streamed"])
def size(request, monkeypatch):
    """Run a test as if its files were small, large, and too large to hold."""
    if request.param != "small":
        monkeypatch.setattr(delimited, "SMALL_BYTES", 0)
        monkeypatch.setattr(delimited, "HEAD_BYTES", 1_000)
        monkeypatch.setattr(bulk, "BLOCK_BYTES", 3_000)
        monkeypatch.setattr(bulk, "TAIL_LINES", 5)
        monkeypatch.setattr(parquet, "SLICE_CELLS", 1)
        monkeypatch.setattr(parquet, "FEWEST_ROWS", 30)
    if request.param == "streamed":
        monkeypatch.setattr(files, "STREAM_BYTES", 0)
    return request.param
