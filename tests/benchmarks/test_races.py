"""The harness must notice a worse answer, and keep the rest of the page and the results."""

import importlib
from pathlib import Path

import pytest


@pytest.fixture
def races(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return importlib.import_module("benchmarks.races")


@pytest.mark.parametrize(
    ("held_out", "objective", "faults"),
    [
        (1.005, [2.0, 0.9, 5.0], []),
        (1.02, [2.0, 1.0, 0.5], ["held-out"]),
        (float("nan"), [2.0, 1.0, 0.5], ["held-out"]),
        (0.9, [2.0, 1.00001, 0.5], ["objective"]),
        (None, None, ["no"]),
    ],
)
def test_worse_answers_are_caught(races, held_out, objective, faults):
    peer = races.Heat(1.0, held_out=1.0, objective=[2.0, 1.0])
    ours = races.Heat(0.1, held_out=held_out, objective=objective)
    assert [fault.split()[0] for fault in races.disagreements(ours, peer)] == faults


def test_a_peer_stopped_at_the_cap_gives_only_a_lower_bound(races):
    heats = {"snugfit": races.Heat(2.0, held_out=1.0), "glmnet": races.Heat(40)}
    row = races.table_row(races.RACES["ridge_folds"], races.Result(heats, 0.5, 8, "a machine"))
    assert row[2:] == ["2 s", "glmnet over 40 s", "**over 20×**", "–", "4.0", "–", "–"]


def test_results_merge_and_only_their_own_table_is_replaced(races, tmp_path):
    races.page.store("trial", {"a": 1, "b": 2}, tmp_path)
    assert races.page.store("trial", {"b": 3}, tmp_path) == {"a": 1, "b": 3}
    page = tmp_path / "page.md"
    page.write_text("top\n<!-- a -->\nold\n<!-- end a -->\n<!-- b -->\nkept\n<!-- end b -->\n")
    expected = page.read_text().replace("old", "new")
    races.page.publish("a", "new", page)
    assert page.read_text() == expected
    with pytest.raises(ValueError, match="<!-- c -->"):
        races.page.publish("c", "new", page)
