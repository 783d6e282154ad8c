"""profile.json, and what the terminal shows."""

import json

import pytest
from harness import TARGETS, report, run
from profiling import MARKUP, SAME, Profiled, network


def charged(profile):
    return sum(part["cycles"] for part in profile["layers"] + profile["waits"])


@pytest.mark.parametrize("goal", ["latency", "throughput"])
@pytest.mark.parametrize("target", TARGETS)
def test_the_layers_and_waits_sum_to_the_simulators_figures(g, tmp_path, target, goal):
    project = Profiled(network(g), tmp_path, "--target", target, "--optimize", goal)
    simulated = report("simulate", project.program, "--input", project.samples, "-o", tmp_path)
    profile = project.profile()
    assert profile == json.loads((project.files / "profile.json").read_text())
    assert charged(profile) == profile["cycles"] == simulated["cycles"]
    for figure in ["macs", "dram_bytes"]:
        assert sum(layer[figure] for layer in profile["layers"]) == simulated[figure]
    layers = {layer["name"]: layer for layer in profile["layers"]}
    assert layers["stem/conv"]["macs"] == 48 * 48 * 32 * 27 * profile["frames"]
    assert layers["body/b"]["nodes"] == ["body/b", "body/add"]
    assert (layers["body/a"]["bound"], layers["body/a"]["precision"]) == ("matrix", "int8")
    assert layers["body/a"]["weight_bytes"] >= 32 * 32 * 9


def test_cycles_sum_across_host_graphs(g, tmp_path):
    x = g.Det(g.conv(g.input(1, 16, 4, 4), 16, 16, 3, 3, name="before", **SAME))
    g.MatMul(x, g.weights(16, 8), name="after")
    profile = Profiled(g, tmp_path).profile()
    assert charged(profile) == profile["cycles"]
    phases = {layer["name"]: layer["phase"] for layer in profile["layers"]}
    assert (phases["before"], phases["after"]) == (0, 1)


def test_weights_that_slow_another_layers_transfers_are_charged_for_it(g, tmp_path):
    g.conv(g.input(1, 64, 64, 64), 64, 64, 1, 1)
    g.MatMul(g.input(1, 512), g.weights(512, 512), name="beside")
    layers = {layer["name"]: layer for layer in Profiled(g, tmp_path).profile()["layers"]}
    assert layers["beside"]["cycles"] > 0.5 * 512 * 512 / 40


def test_a_layer_is_bound_by_what_holds_it_up(g, tmp_path):
    x = g.MaxPool(g.input(1, 64, 32, 32), kernel_shape=[9, 9], name="pool")
    g.MatMul(g.Flatten(x), g.weights(64 * 24 * 24, 64), name="dense")
    layers = Profiled(g, tmp_path).profile()["layers"]
    bounds = {layer["name"]: layer["bound"] for layer in layers}
    assert bounds["dense"] == "dram"
    assert bounds["pool"] == "vector"


def test_samples_give_each_layer_the_error_that_validate_finds(g, tmp_path):
    project = Profiled(network(g), tmp_path)
    flags = "-m", project.model, "--input", project.samples
    layers = {layer["name"]: layer for layer in project.profile(*flags)["layers"]}
    errors = report(*project.validating("--layers"))["layers"]
    for name in ["stem/conv", "body/a", "body/b"]:
        (error,) = [error for error in errors if error["nodes"] == layers[name]["nodes"]]
        assert layers[name]["sqnr_db"] == error["own_sqnr_db"]
        assert layers[name]["accumulated_sqnr_db"] == error["accumulated_sqnr_db"]
    assert "SQNR" in run(*project.profiling(*flags)).stdout


def test_regions_sum_their_layers(g, tmp_path):
    project = Profiled(network(g), tmp_path)
    profile = project.profile("--regions", "trunk=body/*,last=softmax[0],trunk=stem/*")
    trunk, last = profile["regions"]
    assert trunk["layers"] == ["stem/conv", "body/a", "body/b"]
    own = [layer for layer in profile["layers"] if layer["name"] in trunk["layers"]]
    assert trunk["cycles"] == sum(layer["cycles"] for layer in own) > 0
    assert "softmax[0]" in last["layers"]


def test_names_stay_text_on_the_terminal(g, tmp_path):
    x = g.conv(g.input(1, 8, 16, 16), 8, 8, 3, 3, name=MARKUP)
    g.conv(x, 8, 8, 3, 3, name="\x1b[2J\n\x9b\u202e{{data}} é")
    project = Profiled(g, tmp_path)
    text = run(*project.profiling()).stdout
    assert MARKUP in text
    assert "?[2J???{{data}} é" in text
    assert "modelled" in text
    assert MARKUP not in (project.files / "report.html").read_text()


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--regions", "head"], 2, "NAME=PATTERN"),
        (["--regions", "head=body"], 1, "no node on the NPU matches 'body'"),
        (["--trace_nodes", "[b"], 1, "no node on the NPU matches '[b'"),
        (["--trace_engines", "cube"], 2, "choose from load"),
        (["--input", "samples"], 2, "--input needs -m"),
    ],
)
def test_wrong_flags_write_nothing(g, tmp_path, flags, status, message):
    project = Profiled(network(g), tmp_path)
    assert message in run(*project.profiling(*flags), status=status).stderr
    assert not project.files.exists()


def test_compile_exports_the_same_report(g, tmp_path):
    project = Profiled(network(g), tmp_path, "--export_html")
    project.profile()
    assert project.summary["report"] == str(project.out / "report.html")
    assert (project.out / "report.html").read_text() == (project.files / "report.html").read_text()
