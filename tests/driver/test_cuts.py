"""Compiling between named nodes."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import Project, ints, report, run
from PIL import Image


@pytest.fixture
def chain(g, tmp_path):
    """Mul0, Conv1, Relu2, MaxPool3, Sigmoid4."""
    x = g.Relu(g.conv(g.Mul(g.input(1, 3, 8, 8, name="image"), 20.0), 4, 3, 1, 1))
    g.Sigmoid(g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]))
    g.nodes[3].name = "MaxPool3"
    return Project(g, tmp_path)


def between(first="", last=""):
    return "--compile_input_nodes", first, "--compile_output_nodes", last


def ports(project):
    summary = report("inspect", project.program)
    return [{port["name"]: port["shape"] for port in summary[end]} for end in ["inputs", "outputs"]]


def tensors(project, feeds, *names):
    """Any of the float model's tensors, by name."""
    model = project.graph.model()
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return dict(zip(names, session.run(names, feeds), strict=True))


def assert_part_matches(project, feeds, start, end):
    known = tensors(project, feeds, start, end)
    np.savez(project.folder / "part.npz", **{start: known[start]})
    got = project.simulate(project.folder / "part.npz")[end]
    np.testing.assert_allclose(got, known[end], atol=0.03 * np.abs(known[end]).max())


def test_stopping_early(chain):
    chain.compile(*between(last="Relu2, Conv1"))
    inputs, outputs = ports(chain)
    assert inputs == {"image": [1, 3, 8, 8]}
    assert list(outputs) == ["Relu2:0", "Conv1:0"]


def test_the_models_own_ends_change_nothing(chain):
    chain.compile()
    whole = chain.program.read_bytes()
    chain.compile(*between("Mul0", "Sigmoid4"))
    assert chain.program.read_bytes() == whole


def test_samples_of_the_model_run_through_the_front(chain):
    chain.compile(*between("Conv1", "Relu2"))
    assert ports(chain) == [{"Mul0:0": [1, 3, 8, 8]}, {"Relu2:0": [1, 4, 8, 8]}]
    assert_part_matches(chain, chain.graph.sample(0), "Mul0:0", "Relu2:0")


@pytest.mark.parametrize(
    ("node", "tensor", "named"), [("Conv1", "Mul0:0", True), ("Relu2", "Conv1:0", False)]
)
def test_samples_of_the_part_are_taken_as_they_are(node, tensor, named, chain):
    # With so few figures, the last bits of the samples do not show.
    flags = *between(node), "--bare_calibration"
    chain.compile(*flags)
    expected = chain.program.read_bytes()
    for index in range(4):
        array = tensors(chain, chain.graph.sample(index), tensor)[tensor]
        np.savez(chain.samples / f"{index}.npz", **{tensor if named else "any": array})
    result = run(*chain.compiling("--calibration_data", chain.samples, *flags))
    assert "ONNX Runtime" not in result.stderr
    assert chain.program.read_bytes() == expected


@pytest.mark.parametrize("described", ["image", "Mul0:0"])
def test_images_go_to_the_input_that_the_config_names(described, chain):
    picture, config = chain.folder / "a.png", chain.folder / "c.json"
    pixels = chain.graph.random.integers(0, 256, (8, 8, 3), np.uint8)
    Image.fromarray(pixels[..., ::-1]).save(picture)
    loader = {"dataset_path": str(picture), "preprocessings": [{"transpose": {"axis": [2, 0, 1]}}]}
    config.write_text(json.dumps({"inputs": {described: [1, 3, 8, 8]}, "default_loader": loader}))
    notes = run(*chain.compiling("-c", config, *between("Conv1", "Relu2"))).stderr

    whole = described == "image"
    feeds = {"image": np.float32(pixels.transpose(2, 0, 1)[None] / (1 if whole else 20))}
    assert_part_matches(chain, feeds, "Mul0:0", "Relu2:0")
    assert ("takes no images" in notes) == whole
    run("simulate", chain.program, "--input", picture, "-o", chain.out, status=int(whole))


def test_open_dimensions_and_shapes_that_only_a_run_tells(g, tmp_path):
    x = g.input(2, 6, name="x")
    g.shapes[x] = ("n", 6)
    g.Relu(g.Reshape(x, g.Abs(g.Mul(g.Shape(x), ints(-1, -1)))))
    project = Project(g, tmp_path)
    command = project.compiling("--random_calibration", *between("Relu4"))
    assert "open dimensions" in run(*command, status=1).stderr
    for shape in ["x=2x6", "Reshape3:0=2x6"]:
        run(*command, "--input_shape", shape)
        assert ports(project)[0] == {"Reshape3:0": [2, 6]}


def test_a_path_round_the_cut_keeps_its_input(g, tmp_path):
    left, right = g.Split(g.input(1, 8, name="x"), ints(4, 4), axis=1, results=2)
    g.Add(g.Add(g.Relu(left), right), g.input(1, 4, name="y"))
    g.Tanh(g.input(1, 4, name="unused"))
    project = Project(g, tmp_path)
    result = run(*project.compiling("--calibration_data", project.samples, *between("Relu1")))
    assert "'x' is still an input" in result.stderr
    assert [list(end) for end in ports(project)] == [[left, "x", "y"], ["Add3:0"]]


def test_custom_ops_can_be_cut_off(g, tmp_path):
    g.Bar(g.Relu(g.Foo(g.input(1, 4))))
    g.nodes[0].domain = g.nodes[2].domain = "test"
    project = Project(g, tmp_path)
    model = g.model()
    model.opset_import.append(onnx.helper.make_opsetid("test", 1))
    onnx.save(model, project.model)
    project.compile(*between("Relu1", "Relu1"), "--input_shape", "Foo0:0=1x4")
    assert ports(project) == [{"Foo0:0": [1, 4]}, {"Relu1:0": [1, 4]}]


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        (between("conv_1"), "did you mean 'Conv1'?"),
        (between(last="Conv1:0"), "'Conv1' gives it, 'Relu2' reads it"),
        (between("MaxPool3", "Conv1"), "cannot start at node 'MaxPool3'"),
        (between("Conv1,MaxPool3"), "cannot start at node 'Conv1'"),
        ((*between("Conv1"), "--input_shape", "image=1x3x9x9"), "wrong shape"),
        ((*between("Conv1"), "--input_shape", "other=1"), "no input 'other'"),
    ],
)
def test_a_wrong_cut(flags, text, chain):
    assert text in run(*chain.compiling("--random_calibration", *flags), status=1).stderr


def test_samples_that_fit_neither_end(chain):
    np.save(chain.folder / "a.npy", np.zeros(5))
    flags = "--calibration_data", chain.folder / "a.npy", *between("Relu2")
    message = run(*chain.compiling(*flags), status=1).stderr
    assert "1x3x8x8" in message and "1x4x8x8" in message
