"""Where each contestant runs: here, in a Python of its own, or in R."""

import os
import shutil
import subprocess
import sys

R_PACKAGES = "glmnet", "mgcv", "scam", "leaps", "quantreg"


def module_name(contestant: str) -> str:
    return contestant.replace("-", "_")


def python(contestant: str) -> str:
    """The interpreter named by, for instance, ADELIE_PYTHON, and otherwise this one."""
    return os.environ.get(f"{module_name(contestant).upper()}_PYTHON", sys.executable)


def rscript() -> str:
    return os.environ.get("RSCRIPT", "Rscript")


def is_installed(contestant: str) -> bool:
    if contestant in R_PACKAGES:
        command = [rscript(), "-e", f"packageVersion('{contestant}')"]
    else:
        probe = f"import importlib.metadata as m; m.version('{contestant}')"
        command = [python(contestant), "-c", probe]
    found = shutil.which(command[0]) is not None
    return found and subprocess.run(command, capture_output=True).returncode == 0
