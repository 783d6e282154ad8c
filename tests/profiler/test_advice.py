"""Each rule has a model that triggers it and one that does not, and its trials are true."""

import pytest
from harness import Graph, ints, report, run
from profiling import SAME, Profiled


def full_layers(g, count=4):
    """They keep every core's matrix engine busy."""
    x = g.input(1, 64, 48, 48)
    for _ in range(count):
        x = g.conv(x, 64, 64, 3, 3, **SAME)
    return x


def balanced(g):
    g.GlobalMaxPool(g.conv(full_layers(g, 24), 64, 64, 3, 3, strides=[4, 4]))


def host_op(g):
    x = g.Tanh(g.Det(g.conv(g.input(1, 16, 4, 4), 16, 16, 3, 3, **SAME), name="culprit"))
    g.MatMul(x, g.weights(16, 8))


def one_pixel(g):
    g.Conv(g.input(1, 1, 64, 64), g.weights(1, 1, 64, 64), name="culprit")


def many_weights(g):
    g.MatMul(g.input(1, 1024), g.weights(1024, 1024), name="culprit")


def long_skip(g):
    """The wide tensor is needed whole before it is read again."""
    x = g.conv(g.input(1, 4, 34, 34), 64, 4, 1, 1, name="culprit")
    g.conv(g.Mul(x, g.Sigmoid(g.GlobalAveragePool(x))), 4, 64, 1, 1)


def large_output(g):
    g.conv(g.input(1, 4, 64, 64), 256, 4, 1, 1, name="culprit")


def wide_pool(g):
    x = g.AveragePool(g.input(1, 64, 48, 48), kernel_shape=[9, 9], name="culprit")
    g.GlobalMaxPool(x)


def small_steps(g):
    x = g.input(1, 16)
    for step in range(40):
        x = g.Softmax(g.MatMul(x, g.weights(16, 16)), name="culprit" if step == 20 else None)


def many_heads(g):
    x = g.input(1, 16)
    names = ["culprit"] + [None] * 39
    g.Concat(*[g.MatMul(x, g.weights(16, 4), name=name) for name in names], axis=1)


def depthwise(g):
    g.conv(g.input(1, 64, 48, 48), 64, 1, 7, 7, group=64, name="culprit")


def short_runs(g):
    x = g.Slice(g.input(4096, 64), ints(0), ints(2), ints(1))
    g.MatMul(x, g.weights(2, 2), name="culprit")


def plain_layer(g):
    g.conv(g.input(1, 64, 48, 48), 64, 64, 3, 3, name="culprit")


TRIGGERS = {
    "host_ops": (host_op, []),
    "idle_cores": (one_pixel, []),
    "dram_weights": (many_weights, []),
    "dram_spills": (long_skip, ["--target", "tiny"]),
    "dram_ports": (large_output, []),
    "no_bound": (small_steps, []),
    "vector_bound": (wide_pool, []),
    "register_writes": (many_heads, []),
    "wasted_array": (depthwise, []),
    "partial_bursts": (short_runs, []),
    "costly_int16": (plain_layer, ["--precision", "int16"]),
}


def triggering(rule, folder, *more):
    build, flags = TRIGGERS[rule]
    build(g := Graph())
    return Profiled(g, folder, *flags, *more)


@pytest.fixture(scope="module")
def quiet(tmp_path_factory):
    balanced(g := Graph())
    return Profiled(g, tmp_path_factory.mktemp("quiet")).findings()


@pytest.mark.parametrize("rule", TRIGGERS)
def test_a_rule_names_the_layer_at_fault_and_spares_a_good_model(tmp_path, quiet, rule):
    assert rule not in quiet
    profile = triggering(rule, tmp_path).profile()
    (finding,) = [finding for finding in profile["advice"] if finding["rule"] == rule]
    assert "culprit" in finding["layers"]
    assert 0.03 * profile["cycles"] <= finding["cycles"] <= profile["cycles"]
    assert finding["evidence"]
    assert finding["remedy"]
    assert finding["trials"] == []
    stakes = [finding["cycles"] for finding in profile["advice"]]
    assert stakes == sorted(stakes, reverse=True)


def trial(project, rule, change, *flags):
    trials = project.findings("--what_if", *flags)[rule]["trials"]
    (found,) = [trial for trial in trials if trial["change"] == change]
    return found


def test_more_sram_gives_what_a_compilation_for_it_gives(tmp_path):
    project = triggering("dram_spills", tmp_path)
    found, before = trial(project, "dram_spills", "twice the SRAM"), project.summary["cycles"]
    target = tmp_path / "larger.textproto"
    target.write_text(
        'name: "larger" cores: 1 clock_mhz: 400 matrix_inputs: 16 matrix_outputs: 16 '
        "vector_lanes: 16 sram_bytes: 131072 dram_bytes: 268435456 dram_bytes_per_cycle: 4 "
        'dram_latency: 40 dram_burst_bytes: 16 register_map_of: "m1"'
    )
    after = triggering("dram_spills", tmp_path / "again", "--target", target).summary["cycles"]
    assert found["cycles"] == after < 0.7 * before
    assert found["gain"] == pytest.approx(1 - after / before)


def test_throughput_is_compared_frame_for_frame(tmp_path):
    project = triggering("dram_weights", tmp_path)
    found = trial(project, "dram_weights", "--optimize throughput")
    other = triggering("dram_weights", tmp_path / "again", "--optimize", "throughput")
    assert found["cycles"] == other.summary["cycles"]
    assert found["gain"] == pytest.approx(1 - found["cycles"] / 3 / project.summary["cycles"])
    assert "3 at a time" in " ".join(run(*project.profiling("--what_if")).stdout.split())
    assert "throughput" not in other.findings()["dram_weights"]["remedy"]


@pytest.mark.parametrize(
    ("rule", "change", "least", "most"),
    [
        ("dram_weights", "twice the DRAM rate", 0.4, 0.5),
        ("partial_bursts", "bursts of a quarter the size", 0.3, 0.75),
        ("no_bound", "no DRAM latency", 0.001, 0.5),
    ],
)
def test_a_changed_machine_gains_what_its_figures_allow(tmp_path, rule, change, least, most):
    assert least < trial(triggering(rule, tmp_path), rule, change)["gain"] < most


def test_more_lanes_help_where_runs_are_long(g, tmp_path):
    g.GlobalMaxPool(g.AveragePool(g.input(1, 128, 48, 48), kernel_shape=[9, 9]))
    found = trial(Profiled(g, tmp_path), "vector_bound", "twice the vector lanes")
    assert 0.3 < found["gain"] < 0.5


def test_transposes_get_a_remedy_of_their_own(g, tmp_path):
    x = g.Transpose(g.conv(g.input(1, 64, 64, 64), 64, 64, 1, 1), perm=[0, 3, 2, 1])
    g.conv(x, 1, 64, 1, 1)
    finding = Profiled(g, tmp_path).findings("--what_if")["vector_bound"]
    assert "Transpose" in finding["remedy"]
    assert finding["trials"] == []


def test_level_0_is_told_what_the_search_gives(tmp_path):
    project = triggering("no_bound", tmp_path, "--opt_level", "0")
    found = trial(project, "no_bound", "the schedule of --opt_level 1")
    assert found["cycles"] == triggering("no_bound", tmp_path / "again").summary["cycles"]


def test_int8_is_measured_with_the_model_and_only_estimated_without(tmp_path):
    project = triggering("costly_int16", tmp_path)
    result = run(*project.profiling("--what_if"))
    assert "--precision int8 was not tried: it needs the model" in result.stderr
    assert "16-bit operands slow the matrix engine: an estimated" in result.stdout
    assert "Measured with --precision int8" not in result.stdout
    flags = "-m", project.model, "--input", project.samples
    assert "Measured with --precision int8" in run(*project.profiling("--what_if", *flags)).stdout
    found = trial(project, "costly_int16", "--precision int8", *flags)
    assert found["cycles"] == project.compile("--precision", "int8")["cycles"]


def test_a_trial_on_another_model_is_refused(tmp_path):
    project = triggering("costly_int16", tmp_path)
    other = triggering("wasted_array", tmp_path / "other")
    result = run(*project.profiling("--what_if", "-m", other.model))
    assert "is not the whole of that model" in result.stderr


def test_aggressive_partitioning_counts_the_nodes_that_are_left(g, tmp_path):
    g.Tanh(g.Det(g.conv(g.input(1, 16, 4, 4), 16, 16, 3, 3, **SAME)))
    project = Profiled(g, tmp_path)
    found = trial(project, "host_ops", "--aggressive_partitioning", "-m", project.model)
    assert (project.summary["host_ops"], found["host_ops"]) == (2, 1)


def test_without_the_module_the_machine_is_still_changed(tmp_path):
    project = triggering("dram_weights", tmp_path)
    project.module.unlink()
    assert "--optimize throughput was not tried" in run(*project.profiling("--what_if")).stderr
    changes = [trial["change"] for trial in report(*project.profiling("--what_if"))["what_if"]]
    assert "twice the DRAM rate" in changes
