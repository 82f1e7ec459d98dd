"""Run an export in its own engine, and compare its answers with `predict`.

Each `run_` function gives the predictions and, for classes, each row's probabilities.
"""

import csv
import datetime
import io
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

STRICT_C = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-Wdouble-promotion"]
SQL_TYPES = {float: "DOUBLE PRECISION", int: "INTEGER", bool: "BOOLEAN", str: "TEXT"}
SQL_TYPES |= {datetime.datetime: "TIMESTAMP", datetime.time: "TIME", datetime.timedelta: "INTERVAL"}


def records(rows):
    return [dict(zip(rows, values, strict=True)) for values in zip(*rows.values(), strict=True)]


def assert_agrees(case, predictions, probabilities=None, digits=11):
    model, rows = case
    expected = model.predict(rows)
    if model.classes is None:
        tolerance = 10.0**-digits * max(np.abs(expected).max(), 1)
        np.testing.assert_allclose(np.array(predictions, float), expected, rtol=0, atol=tolerance)
        return
    truths = {"1": "true", "0": "false", "t": "true", "f": "false"}
    spelled = truths if model.classes.dtype == bool else {}
    found = [str(label).lower() for label in predictions]
    assert [spelled.get(v, v) for v in found] == [str(v).lower() for v in expected.tolist()]
    found = np.array(probabilities, float)
    np.testing.assert_allclose(found, model.predict_proba(rows), rtol=0, atol=10.0**-digits)


def module_of(model):
    module = {}
    exec(model.export("python"), module)
    return module


def run_python(model, rows):
    module, rows = module_of(model), records(rows)
    probabilities = None if model.classes is None else list(map(module["predict_proba"], rows))
    return list(map(module["predict"], rows)), probabilities


def _c_value(value):
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date(1970, 1, 1), value)
    if isinstance(value, datetime.datetime):
        value = value.replace(tzinfo=datetime.UTC).timestamp()
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    return "NAN" if value is None else float(value).hex()


def _c_text(value):
    return "0" if value is None else '"' + "".join(f"\\x{b:x}" for b in str(value).encode()) + '"'


def _c_cell(column, row):
    value = row[column.name]
    compact = column.kind == "date" and isinstance(value, int)
    return datetime.datetime.strptime(str(value), "%Y%m%d") if compact else value


def _c_call(model, row, real):
    columns = [(source.levels, _c_cell(source.column, row)) for source in model.encoding.used]
    columns += [((), row[model.exposure.name])] if model.exposure else []
    numbers = [f"({real}){_c_value(value)}" for levels, value in columns if not levels] or ["0"]
    texts = [_c_text(value) for levels, value in columns if levels]
    given = f"({real}[]){{{','.join(numbers)}}}"
    given += f", (const char *[]){{{','.join(texts)}}}" if texts else ""
    if model.classes is None:
        return f'printf("%.17g\\n", (double)predict({given}));'
    shares = "".join(f'printf("\\t%.17g", (double)p[{at}]);' for at in range(len(model.classes)))
    return (
        f"{{ {real} p[9]; predict_proba({given}, p); int best = predict({given}); "
        f'printf("%s", best < 0 ? "none" : CLASSES[best]); {shares} puts(""); }}'
    )


def c_output(source, statements, folder):
    """Compile with every warning as an error, and stop at any read outside a table."""
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    main = f"#include <stdio.h>\nint main(void) {{\n{statements}\n}}\n"
    (folder / "model.c").write_text(source + main)
    command = ["gcc", *STRICT_C, "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run([*command, "model.c", "-lm", "-o", "model"], cwd=folder, check=True)
    environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
    return subprocess.check_output([folder / "model"], text=True, env=environment)


def run_c(model, rows, folder, precision="double"):
    calls = "\n".join(_c_call(model, row, precision) for row in records(rows))
    output = c_output(model.export("c", precision=precision), calls, folder)
    found = [line.split("\t") for line in output.splitlines()]
    return [row[0] for row in found], [row[1:] for row in found]


class Embedded:
    """SQLite or DuckDB, in memory."""

    def __init__(self, engine):
        self.database = pytest.importorskip(engine).connect(":memory:")

    def run(self, setup, query, rows=()):
        """The query's headings and rows, once `setup` has made the table and `rows` fill it."""
        for statement in setup:
            self.database.execute(statement)
        for row in rows:
            self.database.execute(f"INSERT INTO data VALUES ({', '.join('?' * len(row))})", row)
        cursor = self.database.execute(query)
        return [column[0] for column in cursor.description], cursor.fetchall()


class Postgres:
    """A server of the tests' own, which listens only on a socket in its folder."""

    def __init__(self, programs, folder):
        self.client = [programs / "psql", "-X", "-q", "--csv", "-v", "ON_ERROR_STOP=1"]
        self.client += ["-h", folder, "-p", "5432", "-U", "tests", "-d", "postgres"]

    def run(self, setup, query, rows=()):
        def literal(value):
            return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"

        inserts = [f"INSERT INTO data VALUES ({', '.join(map(literal, row))})" for row in rows]
        script = ";\n".join(["BEGIN", *setup, *inserts, query, "ROLLBACK"])
        environment = {"PGCLIENTENCODING": "UTF8"}
        done = subprocess.run(
            self.client, input=script.encode(), capture_output=True, env=environment
        )
        assert done.returncode == 0, done.stderr.decode()[:500]
        headings, *found = csv.reader(io.StringIO(done.stdout.decode(), newline=""))
        return headings, [[value or None for value in row] for row in found]


@contextmanager
def postgres_server():
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    installed = [*on_path, *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    if not installed:
        pytest.skip("PostgreSQL is not installed")
    programs = installed[0].parent
    # The server refuses to run as root. A socket's path must be short, which pytest's are not.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", "cluster", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, capture_output=True)

        run("initdb", "-U", "tests", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-c listen_addresses= -c fsync=off -p 5432 -k {folder}"
        run("pg_ctl", "-w", "-l", "log", "-o", options, "start")
        try:
            yield Postgres(programs, folder)
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")


def _sql_value(value):
    timed = isinstance(value, datetime.datetime | datetime.time | datetime.timedelta)
    return str(value).replace(",", "") if timed else value


def query_rows(query, rows, database):
    kinds = [next(type(v) for v in values if v is not None) for values in rows.values()]
    quoted = ['"' + column.replace('"', '""') + '"' for column in rows]
    columns = ", ".join(f"{c} {SQL_TYPES[kind]}" for c, kind in zip(quoted, kinds, strict=True))
    values = [list(map(_sql_value, row)) for row in zip(*rows.values(), strict=True)]
    return database.run([f"CREATE TABLE data ({columns})"], query, values)


def run_sql(model, rows, database):
    headings, found = query_rows(model.export("sql"), rows, database)
    at = headings.index("prediction")
    return [row[at] for row in found], [row[at + 1 :] for row in found]


def fill_sheet(sheet, model, rows):
    """Paste the export, put the rows under their headings, and fill the formulas down."""
    from openpyxl.formula.translate import Translator

    pasted = list(csv.reader(model.export("excel").splitlines(), delimiter="\t"))
    for number, row in enumerate(pasted, 1):
        assert max(map(len, row)) <= 8192
        for at, text in enumerate(row, 1):
            if text.startswith("="):
                sheet.cell(number, at, text)
            elif text:
                sheet.cell(number, at, float(text) if number > 1 else text)
    headings = pasted[0][: pasted[0].index("prediction") + 1]
    assert not any(heading.startswith("=") for heading in headings)
    by_heading = {" ".join(column.split()): values for column, values in rows.items()}
    for at, heading in enumerate(headings, 1):
        formula = sheet.cell(2, at).value
        moved = formula and Translator(formula, sheet.cell(2, at).coordinate)
        for row in range(len(next(iter(rows.values())))):
            cell = sheet.cell(2 + row, at)
            if formula:
                cell.value = moved.translate_formula(cell.coordinate)
            else:
                cell.value = by_heading.get(heading, by_heading.get(heading[1:]))[row]
                cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type


def calculated(book, folder):
    """The workbook's values, as LibreOffice calculates them."""
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice (soffice) is not installed")
    book.save(folder / "book.xlsx")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "done"]
    subprocess.run([*command, "book.xlsx"], cwd=folder, check=True, capture_output=True)
    openpyxl = pytest.importorskip("openpyxl")
    return openpyxl.load_workbook(folder / "done" / "book.xlsx", data_only=True)


def read_sheet(sheet, rows):
    headings, *found = sheet.iter_rows(max_row=1 + len(next(iter(rows.values()))), values_only=True)
    last = headings.index("prediction")
    shares = [at for at in range(last) if headings[at].startswith("probability")]
    return [row[last] for row in found], [[row[at] for at in shares] for row in found]
