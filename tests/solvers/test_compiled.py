import os
import subprocess
import sys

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


def run(folder, **environment):
    program = folder / "program.py"
    if not program.exists():
        program.write_text(PROGRAM)
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    output = subprocess.check_output(
        [sys.executable, program], env=inherited | environment, text=True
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
