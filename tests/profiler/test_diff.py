"""`diff` of two programs."""

import json

import pytest
from harness import Graph, report, run
from profiling import MARKUP, SAME, Profiled, network


def compiled(folder, *flags):
    return Profiled(network(Graph()), folder, *flags)


def test_the_changes_sum_to_that_of_a_frame(tmp_path):
    a, b = compiled(tmp_path / "a"), compiled(tmp_path / "b", "--optimize", "throughput")
    diff = report("diff", a.program, b.program)
    assert diff["change"] == pytest.approx(b.summary["cycles"] / 3 - a.summary["cycles"])
    changes = [row["change"] for row in diff["layers"]]
    waits = diff["b"]["wait_cycles"] - diff["a"]["wait_cycles"]
    assert sum(changes) + waits == pytest.approx(diff["change"])
    busy = [row["b"]["busy_cycles"] - row["a"]["busy_cycles"] for row in diff["layers"]]
    assert list(map(abs, busy)) == sorted(map(abs, busy), reverse=True)
    assert all(row["a"]["macs"] == row["b"]["macs"] for row in diff["layers"])


def test_the_layer_that_changed_most_comes_first(tmp_path):
    a, b = compiled(tmp_path / "a"), compiled(tmp_path / "b", "--precision", "int16")
    first = report("diff", a.program, b.program)["layers"][0]
    assert first["name"] == "body/a"
    text = run("diff", a.program, b.program).stdout
    assert "body/a (int8 to int16" in text
    assert MARKUP in text


def residual(folder, taps_the_product):
    """An Add is part of its product's layer, unless the product is needed by itself too."""
    g = Graph()
    x = g.conv(g.input(1, 16, 24, 24), 16, 16, 3, 3, name="first", **SAME)
    y = g.conv(x, 16, 16, 3, 3, name="second", **SAME)
    g.conv(g.Add(x, y, name="add"), 16, 16, 1, 1, name="last")
    if taps_the_product:
        g.conv(y, 16, 16, 1, 1, name="tap")
    return Profiled(g, folder)


def test_layers_that_were_grouped_differently_are_compared_together(tmp_path):
    a, b = residual(tmp_path / "a", False), residual(tmp_path / "b", True)
    rows = report("diff", a.program, b.program)["layers"]
    groups = {row["name"]: (row["a"]["layers"], sorted(row["b"]["layers"])) for row in rows}
    assert groups["second"] == (["second"], ["add", "second"])
    assert groups["first"] == (["first"], ["first"])
    assert groups["tap"] == ([], ["tap"])
    assert "tap (only in B)" in run("diff", a.program, b.program).stdout


def test_a_saved_profile_stands_for_its_program(tmp_path):
    project = compiled(tmp_path)
    project.profile()
    assert (
        "No layer's cycles differ"
        in run("diff", project.files / "profile.json", project.program).stdout
    )
    message = run("diff", project.files / "trace.json", project.program, status=1).stderr
    assert "trace.json' is not a profile" in message
    edited = tmp_path / "edited.json"
    edited.write_text(json.dumps(project.profile() | {"fps": None}))
    assert "edited.json' is not a profile" in run("diff", edited, edited, status=1).stderr
    assert "needs a second program" in run("diff", project.program, status=2).stderr
