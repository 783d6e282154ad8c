"""Every ordinary ONNX file compiles as it was exported."""

import numpy as np
import onnx
import pytest
from harness import Graph, Project, report, run
from onnx import TensorProto

NEWEST = onnx.defs.onnx_opset_version()


@pytest.mark.parametrize("opset", range(7, NEWEST + 1))
def test_each_opset_has_its_own_default_axis(opset, tmp_path):
    g = Graph(opset)
    x = g.input(2, 3, 4)
    g.samples[x][0] = 0
    y = g.Softmax(g.Relu(x))
    project, model = Project(g, tmp_path), g.model()
    model.ir_version = onnx.helper.OP_SET_ID_VERSION_MAP.get(("ai.onnx", opset), onnx.IR_VERSION)
    onnx.save(model, project.model)
    assert project.compile()["host_ops"] == 0
    share = project.simulate(project.samples / "0.npz")[y]
    np.testing.assert_allclose(
        share, np.full((2, 3, 4), 1 / 12 if opset < 13 else 1 / 4), atol=0.002
    )


def test_ranks_0_to_5(g, check):
    for rank in range(6):
        shape = (3, 2, 5, 1, 4)[:rank]
        g.Add(g.Sigmoid(g.input(*shape)), g.input(*shape[-1:], mean=2, scale=0.3))
    check(g)


@pytest.mark.parametrize("dimension", ["N", None, -1, 0])
def test_each_spelling_of_an_open_dimension(dimension, g, tmp_path):
    x = g.input(2, 4, 5, 6, name="x")
    y = g.conv(x, 4, 4, 3, 3)
    g.Reshape(y, g.Concat(g.Gather(g.Shape(y), [0]), [-1], axis=0))
    project, model = Project(g, tmp_path), g.model()
    port = onnx.helper.make_tensor_value_info(x, TensorProto.FLOAT, [dimension, 4, 5, 6])
    model.graph.input[0].CopyFrom(port)
    onnx.save(model, project.model)
    project.assert_refused("--input_shape x=")
    flags = "--input_shape", "x=2x4x5x6"
    project.assert_float_matches(*flags)
    assert project.compile(*flags)["host_ops"] == 0
    for _, actual, expected in project.compare(project.program):
        np.testing.assert_allclose(actual, expected, atol=0.1)


def test_shape_arithmetic_folds_away(g, tmp_path):
    x = g.input(2, 6, 8, name="x")
    g.shapes[x] = ("batch", "tokens", 8)
    tokens = g.Gather(g.Shape(x), 1)
    positions = g.Gather(g.normal(50, 8), g.Range(0, tokens, 1))
    halved = g.Concat(g.Shape(x, end=1), g.Unsqueeze(g.Div(tokens, 2), [0]), [-1], axis=0)
    g.Reshape(g.Add(g.Add(x, positions), g.ConstantOfShape(g.Shape(x))), halved)
    project, flags = Project(g, tmp_path), ["--input_shape", "x=2x6x8"]
    project.assert_float_matches(*flags)
    assert project.compile("--calibration_method", "minmax", *flags)["host_ops"] == 0
    project.assert_matches()
    places = {
        node["op"]: node["place"] for node in report("inspect", project.model, *flags)["nodes"]
    }
    assert {places[op] for op in ["Shape", "Range", "Div", "ConstantOfShape"]} == {"folded"}


def test_outputs_keep_their_order_and_odd_names(g, check):
    a, b = g.input(1, 3, 4, 5), g.input(1, 3, 4, 5)
    y, z = g.Sub(a, b, name="/head/out"), g.Add(a, b, name="größe 1")
    g.outputs = [z, g.Not(g.booleans(3), name="../flags"), y]
    check(g)


def test_functions_with_attributes_that_call_each_other(g, check):
    header = '<domain: "local", opset_import: ["": 19, "local": 1]>'
    texts = [
        "Leak <slope> (x) => (y) { y = LeakyRelu <alpha: float = @slope> (x) }",
        """Block <slope> (x, w) => (y) {
            product = MatMul(x, w)
            bent = local.Leak <slope: float = @slope> (product)
            y = Add(bent, x)
        }""",
    ]
    g.functions = [onnx.parser.parse_function(header + text) for text in texts]
    x = g.Block(g.input(5, 8), g.weights(8, 8), slope=0.5, domain="local")
    g.Block(x, g.weights(8, 8), slope=-1.0, domain="local")
    check(g)


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_floats_of_other_widths(dtype, g, tmp_path):
    # Near the largest float16, where a sum of squares in that type would overflow.
    x = g.feed(g.random.uniform(100, 110, (4, 6, 16)).astype(dtype))
    g.Gemm(x, g.random.uniform(30, 35, (16, 5)).astype(dtype), g.normal(5).astype(dtype))
    project = Project(g, tmp_path)
    project.assert_float_matches(tolerance=1e-3)
    assert project.compile()["host_ops"] == 0
    for _, actual, expected in project.compare(project.program):
        assert expected.min() > 50000
        np.testing.assert_allclose(actual, expected, rtol=0.005)


def test_a_float16_body_between_casts(g, tmp_path):
    x = g.Cast(g.input(1, 4, 8, 8), to=TensorProto.FLOAT16)
    y = g.Conv(x, g.weights(4, 4, 3, 3).astype(np.float16), g.normal(4).astype(np.float16))
    g.Cast(g.Relu(y), to=TensorProto.FLOAT)
    project = Project(g, tmp_path)
    project.assert_float_matches(tolerance=2e-3)
    assert project.compile()["host_ops"] == 0
    project.assert_matches()


@pytest.fixture
def external(g, tmp_path):
    """Weights in `m.data`, for a node on the NPU and for one on the host."""
    g.GridSample(g.conv(g.input(1, 4, 8, 8), 16, 4, 3, 3), g.normal(1, 20, 20, 2) / 2)
    project = Project(g, tmp_path / "model")
    onnx.save(g.model(), project.model, save_as_external_data=True, location="m.data")
    return project


def test_external_data_is_found_beside_the_model_and_then_not_needed(external, tmp_path):
    external.assert_float_matches()
    samples = "--calibration_data", "model/samples", "--calibration_method", "minmax"
    run("compile", "-m", "model/m.onnx", "-o", "model/out", *samples, cwd=tmp_path)
    (external.folder / "m.data").unlink()
    for _, actual, expected in external.compare(external.program):
        np.testing.assert_allclose(actual, expected, atol=0.1)


def test_external_data_that_is_cut_or_missing(external):
    data = external.folder / "m.data"
    data.write_bytes(data.read_bytes()[:-100])
    external.assert_refused("m.data")
    data.unlink()
    external.assert_refused("m.data")


def test_initializers_listed_as_inputs_in_the_oldest_format(tmp_path):
    g = Graph(opset=8)
    g.conv(g.input(1, 4, 8, 8, name="x"), 4, 4, 3, 3)
    project, model = Project(g, tmp_path), g.model()
    model.ir_version = 3
    for constant in g.constants:
        port = onnx.helper.make_tensor_value_info(constant.name, TensorProto.FLOAT, constant.dims)
        model.graph.input.insert(0, port)
    onnx.save(model, project.model)
    project.check()
    assert [port["name"] for port in report("inspect", project.program)["inputs"]] == ["x"]
