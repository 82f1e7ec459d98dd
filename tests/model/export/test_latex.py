"""The LaTeX export, as pdfLaTeX sets it."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from fitted_models import case

import snugfit as sf

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")

LONG = "a question from a survey that runs on for longer than any line of a page could hold"
NAMES = ["größe (m²)", "цена", "面积 😀", "Δt", "ð «ą»", 'a--b `q\' "x"', "[x] & 50%_#1", LONG]


def log_of(text, folder):
    """Fails if the document does not compile."""
    preamble = r"\documentclass{article}\usepackage{amsmath}\showoutput\begin{document}"
    (folder / "model.tex").write_text(f"{preamble}\n{text}\\end{{document}}\n", encoding="utf-8")
    command = ["pdflatex", "-no-shell-escape", "-halt-on-error", "-draftmode", "model.tex"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    return (folder / "model.log").read_text(errors="replace")


def letters_set(log):
    """Every character on the pages, from TeX's own list of its boxes."""
    return "".join(re.findall(r"^\.+\\\w+/\w+/\w+/\w+/[\d.]+ (\S+)", log, re.MULTILINE))


@pytest.mark.parametrize(
    "name",
    ["line", "degree 29", "default", "three classes", "hostile", "shapes", "shapes, two classes"],
)
def test_it_compiles_and_keeps_to_the_page(name, tmp_path):
    log = log_of(case(name).model.export("latex"), tmp_path)
    # The standard article's margin is 130 points wide.
    assert max(map(float, re.findall(r"Overfull \\hbox \(([\d.]+)pt", log)), default=0) < 40


def test_awkward_names_are_set_as_typed_or_by_their_codes(tmp_path):
    rng = np.random.default_rng(0)
    table = {name: rng.normal(size=40) for name in [*NAMES, "y"]}
    log = log_of(sf.fit(table, "y", degree=1).export("latex"), tmp_path)
    assert "Overfull" not in log
    assert "Missing character" not in log
    for shown in ("a--b", "&50%", "[U+9762][U+79EF]", "couldhold"):
        assert shown in letters_set(log)


def test_a_letter_left_as_it_is_would_stop_the_compiler(tmp_path):
    with pytest.raises(subprocess.CalledProcessError):
        log_of(r"$\text{面积}$", tmp_path)
