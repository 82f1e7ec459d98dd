import math

import pytest

from snugfit import Reading
from snugfit.rows.reading import open_table, reading_route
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


@pytest.fixture(params=["csv", "polars", "streamed"])
def route(request):
    """Run a test by each route. The parts are small, so that a small file has several."""
    parts = {"head_bytes": 1_000, "block_bytes": 3_000, "tail_lines": 5}
    slices = {} if request.param == "csv" else {"slice_cells": 1, "least_slice_rows": 30}
    with reading_route(request.param, **parts, **slices):
        yield request.param
