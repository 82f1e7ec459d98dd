import pytest
from engines import Embedded, postgres_server


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(params=["sqlite3", "duckdb", "postgres"])
def database(request):
    if request.param == "postgres":
        return request.getfixturevalue("postgres")
    return Embedded(request.param)
