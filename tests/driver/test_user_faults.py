"""The smallest models and files that show faults for which NPU compilers are known."""

import json
import math
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from harness import DX_COM, SAMPLES, Graph, Project, floats, report, run, sqnr
from test_accuracy import CALIBRATION, HeldOut, cosine
from test_fallback import conv, warp

COUNT = SAMPLES + CALIBRATION


@pytest.fixture
def g():
    return Graph(opset=17)


def held_out(g, folder, **inputs):
    """Compiles with default flags. The graph's nodes read the inputs by these names."""
    for name, samples in inputs.items():
        g.feed(samples[:SAMPLES], name)
    project = HeldOut(g, folder, inputs)
    project.messages = project.build().stderr
    return project


def assert_matches_on_the_npu(project):
    assert report("inspect", project.program)["host_ops"] == 0
    for name, actual, expected in project.compare(project.program):
        assert cosine(np.float64(actual), np.float64(expected)) >= 0.99, name


def ports(project, side):
    return {port["name"]: port for port in report("inspect", project.program)[side]}


def test_an_unknown_op_is_told_from_one_for_the_host(g, tmp_path):
    x = conv(g, warp(g, conv(g, g.input(1, 4, 8, 8)), name="warp"))
    g.Foo(x, domain="test", name="mine")
    project = Project(g, tmp_path)
    project.assert_refused("'mine' (Foo)", "domain 'test'")
    command = [DX_COM, "inspect", project.model, "--json"]
    nodes = json.loads(subprocess.run(command, capture_output=True).stdout)["nodes"]
    assert [node["place"] for node in nodes] == ["npu", "host", "npu", "unsupported"]
    assert [node["name"] for node in nodes if node["reason"]] == ["warp", "mine"]


def test_scores_survive_in_one_output_with_boxes(g, tmp_path):
    g.Concat(g.Mul(g.Sigmoid("a"), 640.0), g.Sigmoid("b"), axis=1)
    project = held_out(g, tmp_path, a=g.normal(COUNT, 1, 4, 100), b=g.normal(COUNT, 1, 4, 100))
    [(actual, expected)] = project.outputs()
    np.testing.assert_allclose(actual[:, 4:], expected[:, 4:], rtol=0, atol=0.02)
    assert_matches_on_the_npu(project)


@pytest.fixture
def upsampler(g, tmp_path):
    x = conv(g, g.input(1, 4, 9, 7))
    conv(g, g.Resize(x, None, floats([1, 1, 2, 2]), mode="linear"))
    return Project(g, tmp_path)


def test_the_saved_program_alone_gives_the_validated_values(upsampler):
    upsampler.compile()
    [decibels] = upsampler.validate().values()
    upsampler.model.unlink()
    upsampler.module.unlink()
    _, actual, expected = map(np.array, zip(*upsampler.compare(upsampler.program), strict=True))
    assert decibels > 30
    assert sqnr(actual, expected) == pytest.approx(decibels, abs=0.001)


def test_cycles_are_those_that_the_manuals_rules_give(upsampler):
    upsampler.compile("--target", "tiny", "--precision", "int8")
    lines = report("inspect", upsampler.program, "--disassemble")["disassembly"]
    ends, products = [], 0
    for line in lines:
        start, end = map(int, re.search(r"cycles (\d+)-(\d+)", line).groups())
        ends.append(end)
        if "matrix.dense" in line:
            (outputs, rows, columns, inputs), (_, height, width, _) = (
                map(int, re.search(rf"{view}=\w+:\w+\(([\d,]+)\)", line)[1].split(","))
                for view in ["other", "output"]
            )
            # The engine has 16 inputs and 16 outputs.
            passes = math.ceil(outputs / 16) * rows * math.ceil(columns * inputs / 16)
            assert end - start == 16 + 16 + passes * max(height * width, 16), line
            products += 1
    assert products >= 2
    upsampler.model.unlink()
    files = "--input", upsampler.samples, "-o", upsampler.folder / "results"
    assert report("simulate", upsampler.program, *files)["cycles"] == max(ends)


@pytest.mark.parametrize(
    ("opset", "version"), [(7, 3), (7, 4), (7, 10), (11, 5), (11, 6), (13, 7), (13, 8), (21, 9)]
)
def test_the_opset_and_not_the_files_version_sets_the_default_axis(opset, version, tmp_path):
    g = Graph(opset)
    g.Softmax(g.feed(np.zeros((SAMPLES, 2, 3, 4), np.float32)))
    project, model = Project(g, tmp_path), g.model()
    model.ir_version = version
    onnx.save(model, project.model)
    project.compile()
    [shares] = project.simulate(project.samples / "0.npz").values()
    np.testing.assert_allclose(shares, np.full((2, 3, 4), 1 / 12 if opset < 13 else 1 / 4), 0.01)


@pytest.mark.parametrize(
    ("sizes", "text"), [("NHW", "Nx4xHxW"), ([-1] * 3, "?x4x?x?"), ([0] * 3, "?x4x?x?")]
)
def test_an_open_batch_height_and_width_are_named_or_given(sizes, text, g, tmp_path):
    y = conv(g, g.input(1, 4, 8, 8, name="x"))
    g.Reshape(y, g.Concat(g.Gather(g.Shape(y), [0]), [-1], axis=0))
    project, model = Project(g, tmp_path), g.model()
    port = onnx.helper.make_tensor_value_info("x", 1, [sizes[0], 4, *sizes[1:]])
    model.graph.input[0].CopyFrom(port)
    onnx.save(model, project.model)
    project.assert_refused("'x'", text)
    (tmp_path / "c.json").write_text('{"inputs": {"x": [1, 4, 8, 8]}}')
    project.compile("-c", tmp_path / "c.json")
    assert_matches_on_the_npu(project)


def test_a_full_hd_frame_with_32_channels_is_tiled(g, tmp_path):
    frame = g.normal(1, 1, 3, 1080, 1920)
    g.conv(g.feed(frame), 32, 3, 3, 3, pads=[1] * 4)
    model, sample = tmp_path / "m.onnx", tmp_path / "frame.npy"
    onnx.save(g.model(), model)
    np.save(sample, frame[0])
    run("compile", "-m", model, "--calibration_data", sample, "-o", tmp_path)
    result = report("validate", tmp_path / "m.npu", "-m", model, "--input", sample)
    assert result["bit_exact"] and result["host_ops"] == 0
    assert result["outputs"][0]["cosine"] >= 0.99


def test_inputs_of_unlike_ranges_each_have_their_scale(g, tmp_path):
    g.Sub("b", "a")
    b, a = (floats(g.random.uniform(0, top, (COUNT, 1, 3, n, n))) for top, n in [(255, 8), (1, 1)])
    project = held_out(g, tmp_path, b=b, a=a)
    inputs = ports(project, "inputs")
    assert list(inputs) == ["b", "a"]
    assert max(inputs["a"]["scale"]) < 2 / 255 and max(inputs["b"]["scale"]) < 2
    assert_matches_on_the_npu(project)
    for order in ["ab", "ba"]:
        np.savez(tmp_path / f"{order}.npz", **{name: g.sample(0)[name] for name in order})
    np.testing.assert_equal(*(project.simulate(tmp_path / f"{it}.npz") for it in ["ab", "ba"]))


@pytest.mark.parametrize(
    ("shape", "add"),
    [
        ((7,), lambda g: g.Relu("x")),
        ((1, 1, 1600), lambda g: g.conv("x", 4, 1, 400, strides=[50])),
        ((1, 3, 4, 8, 8), lambda g: g.conv("x", 4, 3, 2, 3, 3)),
    ],
    ids=["vector", "sound", "video"],
)
def test_a_stack_of_samples_that_are_no_images(shape, add, g, tmp_path):
    add(g)
    g.input(*shape, name="x")
    project, stack = Project(g, tmp_path), tmp_path / "stack.npy"
    np.save(stack, g.normal(CALIBRATION, *shape))
    assert report(*project.compiling("--calibration_data", stack))["samples"] == CALIBRATION
    assert_matches_on_the_npu(project)


def test_histograms_take_no_more_memory_for_more_samples(g, tmp_path):
    x = g.input(1, 16, 64, 64)
    for _ in range(8):
        x = g.conv(x, 16, 16, 3, 3, pads=[1] * 4)
    project, stack = Project(g, tmp_path), tmp_path / "stack.npy"
    # As floats they take 52 MB, and so does each layer's result.
    np.save(stack, g.normal(200, 16, 64, 64))

    def peak(samples):
        flags = "--calibration_method", "mse", "--calibration_num", str(samples), "--threads", "2"
        # A child starts with its parent's peak, so a small process is put between.
        script = "import os, sys; print(os.wait4(os.spawnv(1, sys.argv[1], sys.argv[1:]), 0)[2][2])"
        command = project.compiling("--calibration_data", stack, *flags)
        output = subprocess.check_output([sys.executable, "-S", "-c", script, DX_COM, *command])
        assert f"on {samples} samples" in output.decode()
        return int(output.split()[-1])

    assert peak(200) < 1.1 * peak(10)


def test_each_automatic_padding_is_on_its_own_side(g, tmp_path):
    x, ones = g.feed(np.ones((SAMPLES, 1, 1, 8, 8), np.float32)), np.ones((1, 1, 3, 3), np.float32)
    # The taps that meet the input, along one axis.
    taps = {"SAME_LOWER": [2, 3, 3, 3], "SAME_UPPER": [3, 3, 3, 2]}
    names = {mode: g.Conv(x, ones, strides=[2, 2], auto_pad=mode) for mode in taps}
    project = Project(g, tmp_path)
    project.compile()
    results = project.simulate(project.samples / "0.npz")
    for mode, row in taps.items():
        np.testing.assert_allclose(results[names[mode]][0, 0], np.outer(row, row), atol=0.05)


def test_neighbouring_token_ids_pick_their_own_rows(g, tmp_path):
    ids = g.random.integers(0, 5000, (COUNT, 1, 8))
    ids[0, 0] = 0, 1, 255, 256, 2500, 2501, 4998, 4999
    g.Gather(g.normal(5000, 16), "ids")
    project = held_out(g, tmp_path, ids=ids)
    assert ports(project, "inputs")["ids"]["storage"] in ["i32", "i64"]
    np.testing.assert_allclose(*project.outputs()[0], rtol=0, atol=0.05)


def test_an_input_of_bytes_stays_bytes(g, tmp_path):
    conv(g, g.Cast("x", to=onnx.TensorProto.FLOAT))
    project = held_out(g, tmp_path, x=g.random.integers(0, 256, (COUNT, 1, 4, 8, 8), np.uint8))
    assert ports(project, "inputs")["x"]["storage"] == "u8"
    assert_matches_on_the_npu(project)


def test_nodes_that_reach_no_output_change_nothing(g, tmp_path):
    conv(g, g.input(1, 4, 8, 8, name="x"))
    project, model = Project(g, tmp_path), g.model()
    cycles = project.compile()["cycles"]
    expected = project.results(project.program)
    # Its result would be NaN for half of the values.
    model.graph.node.append(onnx.helper.make_node("Log", ["x"], ["unused"]))
    onnx.save(model, project.model)
    assert project.compile()["cycles"] == cycles
    np.testing.assert_equal(project.results(project.program), expected)


@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_an_infinity_that_is_no_mask_is_named(value, g, tmp_path):
    conv(g, g.input(1, 4, 8, 8, name="image"))
    g.samples["image"][2, 0, 1, 3, 3] = value
    Project(g, tmp_path).assert_refused("2.npz", "image")


def test_a_float16_convolution_near_the_end_of_its_range(g, tmp_path):
    weights = np.float16(g.random.uniform(13, 16, (4, 4, 3, 3)))
    g.Conv("x", weights, np.float16(g.normal(4)), pads=[1] * 4)
    project = held_out(g, tmp_path, x=np.float16(g.random.uniform(100, 110, (COUNT, 1, 4, 8, 8))))
    [(actual, expected)] = project.outputs()
    assert 54000 < expected.max() < 60000
    np.testing.assert_allclose(actual, np.float32(expected), rtol=0.01)


def test_the_order_in_which_samples_were_saved_changes_no_byte(g, tmp_path):
    conv(g, g.Relu(conv(g, g.input(1, 4, 8, 8))))
    samples, builds = list(enumerate(g.normal(CALIBRATION, 1, 4, 8, 8))), []
    for threads, order in [(1, samples), (2, samples[::-1])]:
        project = Project(g, tmp_path / str(threads))
        (folder := project.folder / "arrays").mkdir()
        for index, sample in order:
            np.save(folder / f"{index}.npy", sample)
        # A moving average, and a choice among the samples, both depend on their order.
        flags = "--calibration_method", "ema", "--calibration_num", 20, "--threads", threads
        run(*project.compiling("--calibration_data", folder, "--export_qdq", *flags))
        builds.append({path.name: path.read_bytes() for path in project.out.iterdir()})
    assert len(builds[0]) == 3 and builds[0] == builds[1]
