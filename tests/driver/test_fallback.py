"""What the NPU cannot run still runs, on the host, and never silently."""

import numpy as np
import onnx
import pytest
from harness import Project, floats, ints, report, run


def warp(g, x, name=None):
    return g.GridSample(x, g.normal(1, 8, 8, 2) / 2, name=name)


def conv(g, x):
    return g.conv(x, 4, 4, 3, 3, pads=[1] * 4)


def host_ops(summary):
    return sorted(node["op"] for node in summary["host_nodes"])


@pytest.fixture
def sandwich(g, tmp_path):
    """A node for the host between two convolutions."""
    conv(g, warp(g, conv(g, g.input(1, 4, 8, 8)), name="warp"))
    return Project(g, tmp_path)


def test_a_host_op_between_convolutions(sandwich):
    sandwich.check(host=["GridSample"])


def test_every_command_names_the_host_node(sandwich):
    compiled = sandwich.compile()
    [node] = compiled["host_nodes"]
    assert (node["name"], node["op"]) == ("warp", "GridSample") and node["reason"]
    simulating = (
        "simulate",
        sandwich.program,
        "--input",
        sandwich.samples,
        "-o",
        sandwich.folder / "results",
    )
    inspecting = "inspect", sandwich.program
    for command in [simulating, sandwich.validating(), inspecting]:
        result = report(*command)
        assert (result["host_ops"], result["host_macs"], result["host_nodes"]) == (1, 0, [node])
    for command in [sandwich.compiling("--calibration_data", sandwich.samples), inspecting]:
        result = run(*command)
        assert "warp" in result.stdout + result.stderr


def test_inspect_places_the_nodes_of_a_model(sandwich):
    nodes = report("inspect", sandwich.model)["nodes"]
    assert [node["place"] for node in nodes] == ["npu", "host", "npu"]
    assert nodes[1]["reason"]


def test_the_program_carries_its_host_graphs(sandwich):
    sandwich.compile("--calibration_method", "minmax")
    sandwich.model.unlink()
    sandwich.module.unlink()
    for _, actual, expected in sandwich.compare(sandwich.program):
        np.testing.assert_allclose(actual, expected, atol=0.1)


def test_the_hosts_products_are_counted(g, tmp_path):
    g.Conv(g.input(1, 4, 8, 8), g.input(5, 4, 3, 3))
    project = Project(g, tmp_path)
    project.check(host=["Conv"])
    result = report("simulate", project.model, "--input", project.samples, "-o", tmp_path / "float")
    assert (result["samples"], result["host_ops"]) == (4, 1)
    summary = report("inspect", project.program)
    assert (summary["macs"], summary["host_macs"]) == (0, 6 * 6 * 5 * 4 * 3 * 3)


def test_light_ops_between_host_ops_follow_them(g, tmp_path):
    conv(g, warp(g, g.Tanh(warp(g, conv(g, g.input(1, 4, 8, 8))))))
    project = Project(g, tmp_path)
    project.check(host=["GridSample", "Tanh", "GridSample"])
    assert report("inspect", project.program)["host_graphs"] == 1
    project.check(host=["GridSample"] * 2, flags=["--aggressive_partitioning"])
    assert report("inspect", project.program)["host_graphs"] == 2


def test_light_ops_at_either_end_follow_their_host_op(g, tmp_path):
    g.Abs(warp(g, g.Relu(conv(g, warp(g, g.Neg(g.input(1, 4, 8, 8)))))))
    project = Project(g, tmp_path)
    project.check(host=["Neg", "GridSample", "GridSample", "Abs"])
    assert host_ops(project.compile("--aggressive_partitioning")) == ["GridSample"] * 2


def test_parallel_branches_share_a_crossing(g, tmp_path):
    x = g.input(1, 4, 8, 8)
    g.Sum(*(conv(g, warp(g, conv(g, x))) for _ in range(3)))
    project = Project(g, tmp_path)
    project.check(host=["GridSample"] * 3)
    assert report("inspect", project.program)["host_graphs"] == 1


def test_a_value_outlives_a_crossing(g, check):
    x = conv(g, g.input(1, 4, 8, 8))
    g.outputs = [x]
    g.Add(conv(g, warp(g, conv(g, warp(g, x)))), x)
    check(g, host=["GridSample"] * 2)


def test_indices_from_the_host_pick_rows_on_the_npu(g, check):
    _, indices = g.TopK(g.exact(1, 300), [5], results=2)
    g.MatMul(g.Gather(g.MatMul(g.input(300, 8), g.weights(8, 8)), indices), g.weights(8, 4))
    check(g, host=["TopK"])


def test_non_max_suppression_keeps_a_varying_number(g, tmp_path):
    # Three pairs of boxes that overlap, with scores that are far from each other and the threshold.
    boxes = floats([[[0, x, 10, x + 10] for x in (0, 1, 20, 21, 40, 41)]])
    rows = [[9, 7, 1, 8, 6, 2], [1, 2, 3, 1, 9, 2], [1, 2, 1, 2, 1, 2], [6, 9, 8, 1, 2, 3]]
    logits = g.feed(floats(rows).reshape(4, 1, 1, 6))
    scores = g.MatMul(logits, np.eye(6, dtype=np.float32) / 10)
    kept = g.NonMaxSuppression(boxes, scores, ints(10), floats([0.5]), floats([0.45]))
    project = Project(g, tmp_path)
    project.check(host=["NonMaxSuppression"])
    assert [len(results[kept]) for results in project.results(project.program)] == [3, 1, 0, 2]


def test_what_follows_a_varying_shape_stays_on_the_host(g, check):
    rows = g.Transpose(g.NonZero(g.booleans(20)))
    g.MatMul(g.GatherND(g.MatMul(g.input(20, 8), g.weights(8, 8)), rows), g.weights(8, 4))
    check(g, host=["NonZero", "Transpose", "GatherND", "MatMul"])


def test_branches_that_read_outer_values(g, check):
    x = g.MatMul(g.input(3, 8), g.weights(8, 8))
    flag = g.feed(np.array([True, False, False, True]))
    branches = {
        "then_branch": f'yes () => (float[3, 8] a) {{ a = Neg("{x}") }}',
        "else_branch": f'no () => (float[3, 8] b) {{ b = Add("{x}", x0) }}',
    }
    branches = {key: onnx.parser.parse_graph(text) for key, text in branches.items()}
    g.MatMul(g.If(flag, name="choose", **branches), g.weights(8, 4))
    check(g, host=["If"])


def test_a_loop_that_reads_outer_values(g, check):
    x, gain = g.MatMul(g.input(3, 8), g.weights(8, 8)), g.Identity(g.normal(8) / 2)
    body = onnx.parser.parse_graph(f"""
        body (int64 i, bool go, float[3, 8] total) => (bool more, float[3, 8] next) {{
            more = Identity(go)
            scaled = Mul(total, "{gain}")
            next = Add(scaled, "{x}")
        }}""")
    g.Loop(g.integers(low=1, high=5), True, np.zeros((3, 8), np.float32), body=body, name="repeat")
    check(g, host=["Loop"])


def test_empty_outputs(g, check):
    x = g.input(1, 2, 4, 4)
    g.Split(x, [2, 0], axis=1, results=2)
    g.Slice(x, [3], [1], [2])
    check(g, host=["Split", "Slice"])


def test_the_host_reads_an_input_as_it_was_given(g, check):
    x = g.input(4, 500)
    g.MatMul(x, g.weights(500, 4))
    g.TopK(x, [100], results=2)
    check(g, host=["TopK"])


def test_known_branches_may_use_the_same_names(g, check):
    x = g.input(3, 8)
    for gain in [2, 0.5]:
        nodes = f'k = Constant<value_float = {gain:.1f}>() t = Mul("{x}", k)'
        branch = onnx.parser.parse_graph(f"branch () => (float[3, 8] t) {{ {nodes} }}")
        chosen = g.If(True, then_branch=branch, else_branch=branch, name=f"if{len(g.nodes)}")
        x = g.MatMul(chosen, g.weights(8, 8))
    g.Mod(x, 100.0, fmod=1)
    check(g, host=["Mod"])
