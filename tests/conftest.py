import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

# scikit-learn skips one of its estimator checks unless SciPy is imported with this.
os.environ.setdefault("SCIPY_ARRAY_API", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of inputs with known answers, which lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("the folder ../shared, with the reference data, is absent")
    return SHARED


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as session:
        yield session.chromium.launch(executable_path=chromium)
