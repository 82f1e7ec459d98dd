import os
import subprocess
import sys

import pytest

PROGRAM = """
from snugfit.solvers.compiled import kernel
from snugfit.spec.progress import on_progress

@kernel
def double(x):
    return 2 * x

with on_progress(lambda task, done, total: print(task)):
    print(double(21))
"""
COMPILED = ["Compiling the solver (first use only)", "42"]


def run(folder, source=PROGRAM, **environment):
    program = folder / "program.py"
    if not program.exists():
        program.write_text(source)
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    output = subprocess.check_output(
        [sys.executable, "-W", "error::RuntimeWarning", program],
        env=inherited | environment,
        text=True,
    )
    return output.splitlines()


def test_only_the_first_use_compiles_and_says_so(tmp_path):
    assert run(tmp_path) == COMPILED
    assert run(tmp_path) == ["42"]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    blocker = tmp_path / "__pycache__"
    blocker.write_text("a file, where a folder would have to be")
    nowhere = {"HOME": str(blocker), "XDG_CACHE_HOME": str(blocker)}
    assert run(tmp_path, **nowhere) == COMPILED
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("share", [0, 0.5], ids=["empty", "cut short"])
def test_a_damaged_cache_file_is_replaced(tmp_path, suffix, share):
    run(tmp_path)
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    assert run(tmp_path) == COMPILED
    assert run(tmp_path) == ["42"]


def test_kernels_run_when_the_cache_has_no_room(tmp_path):
    pytest.importorskip("resource")
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run(tmp_path, no_room + PROGRAM, PYTHONDONTWRITEBYTECODE="1") == COMPILED
    assert not list(tmp_path.rglob("*.nbc"))


FITS = """
import numpy as np, snugfit as sf
from scipy import sparse

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 120))
X[:, 3], y = 0, X[:, 0] + X[:, 1] + rng.normal(size=40)
for inputs, target, penalty in [
    (X[:, :6], y, sf.Lasso(3)),
    (X[:, :6], y, sf.Subset(2)),
    (X, y > 0, sf.ElasticNet([1, 0.9], 0.1)),
    (sparse.random_array((30, 900), density=0.02, rng=0), y[:30], sf.ElasticNet(0.1, 0.01)),
]:
    print(sf.fit(inputs, target, degree=1, penalty=penalty, cv=2).train_error)
"""


def test_fits_are_the_same_without_compilation(tmp_path):
    plain, compiled = run(tmp_path, FITS, NUMBA_DISABLE_JIT="1"), run(tmp_path, FITS)
    assert len(plain) == 4
    assert list(map(float, plain)) == pytest.approx(list(map(float, compiled)), rel=1e-6)
