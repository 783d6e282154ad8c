"""`compile --export_qdq` gives a standard model that answers as the program does."""

import json
import re

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import SAMPLES, Graph, Project, floats, ints, is_real, run, sqnr
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from random_graphs import Grower
from test_ppu import Detector, with_anchors

LEVELS = onnxruntime.GraphOptimizationLevel
PROFILES = [None, "int8", "int8-symmetric"]
# Beyond this, the program's tables and the rounding of floats decide, and not the scales.
CEILING = 55


def flags_for(profile):
    return ["--export_qdq", *(["--qdq_profile", profile] if profile else [])]


class Export:
    """A project's program and its QDQ model, which ONNX's checker has passed."""

    def __init__(self, project, profile=None, *flags):
        samples = [] if "-c" in flags else ["--calibration_data", project.samples]
        run(*project.compiling(*samples, *flags_for(profile), *flags))
        self.project, self.model = project, onnx.load(project.out / "m.qdq.onnx")
        onnx.checker.check_model(self.model, full_check=True)
        graph = self.model.graph
        self.ops = [node.op_type for node in graph.node]
        self.producers = {name: node for node in graph.node for name in node.output}
        self.constants = {it.name: numpy_helper.to_array(it) for it in graph.initializer}

    def nodes(self, *ops):
        return [node for node in self.model.graph.node if node.op_type in ops]

    def encoding(self, node):
        """The scales and zero points of a QuantizeLinear or a DequantizeLinear."""
        return [self.constants[name] for name in node.input[1:]]

    def results(self, level):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level, options.intra_op_num_threads = level, 1
        # Without this, 8-bit sums saturate on CPUs that lack VNNI.
        options.add_session_config_entry("session.x64quantprecision", "1")
        session = onnxruntime.InferenceSession(self.model.SerializeToString(), options)
        names = [output.name for output in session.get_outputs()]
        samples = map(self.project.graph.sample, range(SAMPLES))
        return [dict(zip(names, session.run(None, feeds), strict=True)) for feeds in samples]

    def decibels(self, results, name):
        actual, expected = (
            np.concatenate([np.float64(sample[name]).ravel() for sample in samples])
            for samples in (results, self.project.expected)
        )
        return min(sqnr(actual, expected), CEILING)

    def gains(self, names=None):
        """By how many dB each output beats the simulator's, with and without fusions."""
        simulated, gains = self.project.results(self.project.program), []
        for level in (LEVELS.ORT_DISABLE_ALL, LEVELS.ORT_ENABLE_ALL):
            results = self.results(level)
            assert ports_of(results[0]) == ports_of(self.project.expected[0])
            for name in results[0] if names is None else names:
                gains.append(self.decibels(results, name) - self.decibels(simulated, name))
        return np.array(gains)

    def assert_scores_alike(self, names=None):
        assert np.abs(self.gains(names)).max(initial=0) < 1


def ports_of(arrays):
    return [(name, array.dtype, array.shape) for name, array in arrays.items()]


def residual_network(g):
    x = g.input(1, 3, 16, 16, name="image")
    x = g.Relu(g.conv(x, 16, 3, 3, 3, pads=[1] * 4, name="stem"))
    y = g.Clip(g.conv(x, 16, 1, 3, 3, pads=[1] * 4, group=16), 0.0, 6.0)
    x = g.MaxPool(g.Add(x, g.conv(y, 16, 16, 1, 1)), kernel_shape=[2, 2], strides=[2, 2])
    y = g.Resize(g.LeakyRelu(g.conv(x, 8, 16, 2, 2, strides=[2, 2])), None, floats([1, 1, 2, 2]))
    x = g.HardSwish(g.conv(g.Concat(x, y, axis=1), 32, 24, 1, 1))
    g.Gemm(g.Flatten(g.GlobalAveragePool(x)), g.weights(400, 32), g.normal(400), transB=1)
    return g


def attention(g):
    x = g.LayerNormalization(g.input(1, 24, 32), 1 + g.normal(32) / 8, g.normal(32) / 8)
    heads = (g.Reshape(g.MatMul(x, g.weights(32, 32)), ints(1, 24, 4, 8)) for _ in range(3))
    orders = [0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]
    q, k, v = (g.Transpose(y, perm=order) for y, order in zip(heads, orders, strict=True))
    y = g.MatMul(g.Softmax(g.Mul(g.MatMul(q, k), 0.3)), v)
    g.Add(x, g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), ints(1, 24, 32)))
    return g


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("build", [residual_network, attention])
def test_it_scores_as_the_simulator_does(g, tmp_path, build, profile):
    Export(Project(build(g), tmp_path), profile).assert_scores_alike()


@pytest.mark.parametrize("profile", PROFILES)
def test_a_cnn_has_its_usual_ops_and_names(g, tmp_path, profile):
    export = Export(Project(residual_network(g), tmp_path), profile)
    usual = {"Relu", "Clip", "LeakyRelu", "HardSigmoid", "Resize", "GlobalAveragePool", "Gemm"}
    assert usual <= set(export.ops)
    assert "Transpose" not in export.ops
    assert export.nodes("Conv")[0].name == "stem"
    assert all(len(node.input) == 3 for node in export.nodes("Conv", "Gemm"))


@pytest.mark.parametrize(("profile", "dtype"), [("int8", np.uint8), ("int8-symmetric", np.int8)])
@pytest.mark.parametrize("build", [residual_network, attention])
def test_a_profile_keeps_its_limits(g, tmp_path, build, profile, dtype):
    export = Export(Project(build(g), tmp_path), profile)
    assert [(it.domain, it.version) for it in export.model.opset_import] == [("", 13)]
    for node in export.nodes("QuantizeLinear"):
        scale, zero = export.encoding(node)
        assert (scale.shape, zero.dtype) == ((), dtype)
        assert profile == "int8" or zero == 0
    for node in export.nodes("Conv", "Gemm", "MatMul"):
        assert {export.producers[name].op_type for name in node.input} == {"DequantizeLinear"}
    for node in export.nodes("Conv", "Gemm"):
        scales, zeros = export.encoding(export.producers[node.input[1]])
        assert (scales.ndim, zeros.dtype, zeros.any()) == (1, np.int8, False)


def test_a_state_of_zeros_suits_the_symmetric_profile(g, tmp_path):
    weights = g.normal(1, 48, 8) / 3, g.normal(1, 48, 16) / 4
    g.GRU(g.input(4, 6, 8), *weights, hidden_size=16)
    assert Export(Project(g, tmp_path), "int8-symmetric").gains().min() > -1


def test_a_models_own_zero_point_is_refused_in_the_symmetric_profile(g, tmp_path):
    grid = 0.05, np.uint8(30)
    x = g.DequantizeLinear(g.QuantizeLinear(g.input(1, 4, 8, 8), *grid), *grid)
    g.conv(x, 4, 4, 3, 3, name="layer")
    Project(g, tmp_path).assert_refused("'layer'", "of 30", flags=flags_for("int8-symmetric"))


def test_scales_and_weights_are_the_programs(g, tmp_path):
    g.Relu(g.conv(g.input(1, 2, 8, 8), 2, 2, 1, 2))
    export = Export(Project(g, tmp_path), None, "--dump_ir", tmp_path / "ir")
    [path] = (tmp_path / "ir").glob("*-npu-quantize.mlir")
    module = path.read_text()
    weights = export.producers[export.nodes("Conv")[0].input[1]]
    assert str(export.constants[weights.input[0]].transpose(0, 2, 3, 1).tolist()) in module
    pairs = re.findall(r"[{, ](\d\.\d+(?:[eE][-+]\d+)?)(?::(-?\d+))?(?=[,}>])", module)
    known = {(np.float32(scale), int(zero or 0)) for scale, zero in pairs}
    for node in [weights, *export.nodes("QuantizeLinear")]:
        assert set(zip(*map(np.ravel, export.encoding(node)), strict=True)) <= known


def test_channels_keep_their_own_scales(g, tmp_path):
    x = g.Relu(g.conv(g.input(1, 4, 12, 12), 8, 4, 1, 1))
    parts = [g.Conv(x, g.weights(4, 8, 1, 1) * size) for size in (1, 500)]
    name = g.Concat(*parts, axis=1)
    export = Export(Project(g, tmp_path))
    export.assert_scores_alike()
    small = export.results(LEVELS.ORT_ENABLE_ALL)[0][name][:, :4]
    assert sqnr(small, export.project.expected[0][name][:, :4]) > 30


def test_onnx_runtime_does_not_fuse_channel_scales_into_its_kernels(g, tmp_path):
    sizes = floats(np.geomspace(1, 30, 8)).reshape(8, 1, 1, 1)
    x = g.Relu(g.Conv(g.input(1, 4, 24, 24), g.weights(8, 4, 1, 1) * sizes))
    gate = g.Sigmoid(g.conv(g.GlobalAveragePool(x), 8, 8, 1, 1))
    g.conv(g.Mul(x, gate), 8, 8, 1, 1)
    export = Export(Project(g, tmp_path), None, "--precision", "int8")
    export.assert_scores_alike()
    # When this stops failing, the guards can go.
    for node in export.nodes("Sum"):
        node.op_type = "Identity"
    with pytest.raises(Exception, match="scalar"):
        export.results(LEVELS.ORT_ENABLE_ALL)


def test_normalized_pixels_lose_nothing(g, tmp_path):
    mean, std = floats([123.7, 116.3, 103.5]), floats([58.4, 17.1, 97.4])
    pixels = g.random.integers(256, size=(SAMPLES, 8, 8, 3), dtype=np.uint8)
    x = g.feed(((pixels - mean) / std).transpose(0, 3, 1, 2)[:, None].copy())
    name = g.Conv(x, floats(np.eye(3)).reshape(3, 3, 1, 1))
    project = Project(g, tmp_path)
    for index, image in enumerate(pixels):
        Image.fromarray(image[..., ::-1]).save(tmp_path / f"{index}.png")
    steps = [
        {"normalize": {"mean": mean.tolist(), "std": std.tolist()}},
        {"transpose": {"axis": [2, 0, 1]}},
        {"expandDim": {"axis": 0}},
    ]
    loader = {"dataset_path": str(tmp_path), "file_extensions": ["png"], "preprocessings": steps}
    (tmp_path / "config.json").write_text(json.dumps({"default_loader": loader}))
    export = Export(project, None, "-c", tmp_path / "config.json")
    scales, _ = export.encoding(export.nodes("QuantizeLinear")[0])
    np.testing.assert_allclose(scales, 1 / std, 1e-4)
    assert export.decibels(export.results(LEVELS.ORT_ENABLE_ALL), name) == CEILING


def test_every_function_has_a_spelling(g, tmp_path):
    x = g.positive(16, 16, low=0.1, high=0.9)
    names = "Abs Acos Asin Asinh Atan Atanh Cos Cosh Elu Erf Exp Log Mish Reciprocal Sigmoid Sin"
    for name in [*names.split(), "Sinh", "Softsign", "Sqrt", "Tan", "HardSigmoid"]:
        getattr(g, name)(x)
    g.Acosh(g.Add(x, 1.0)), g.Pow(x, 1.7), g.Floor(g.Mul(x, 5.0))
    assert Export(Project(g, tmp_path)).gains().min() > -1


def test_windows_that_onnx_runtime_has_no_pool_for(g, tmp_path):
    x, window = g.input(1, 4, 12, 12), {"kernel_shape": [2, 2], "strides": [1, 1]}
    g.AveragePool(x, dilations=[2, 3], **window)
    g.AveragePool(g.Pad(x, ints(0, 0, 2, 2, 0, 0, 2, 2)), **window)
    g.LpPool(x, pads=[0, 0, 1, 1], **window)
    g.MaxPool(g.Pad(x, ints(0, 0, 2, 0, 0, 0, 0, 0), -3e38), kernel_shape=[3, 3], dilations=[2, 2])
    assert Export(Project(g, tmp_path)).gains().min() > -1


def test_a_softmax_is_whole_again_in_a_profile(g, tmp_path):
    g.Softmax(g.conv(g.input(1, 4, 8, 8), 6, 4, 1, 1), axis=1)
    export = Export(Project(g, tmp_path), "int8")
    assert "Softmax" in export.ops and "Exp" not in export.ops
    assert export.gains().min() > -1


@pytest.mark.parametrize("profile", PROFILES)
def test_ports_keep_their_types_and_order(g, tmp_path, profile):
    half = g.feed(g.normal(SAMPLES, 3, 40).astype(np.float16), "half")
    rows = g.Gather(g.normal(300, 40), g.integers(3, high=300, dtype=np.int32))
    g.Neg(half), g.Greater(g.integers(9, high=9), ints(4)), g.Relu(rows)
    g.Cast(g.integers(9, high=999), to=TensorProto.UINT16)
    g.outputs = ["half"]
    export = Export(Project(g, tmp_path), profile)
    assert list(export.model.graph.input) == list(g.model().graph.input)
    assert export.gains().min() > -1
    results = export.results(LEVELS.ORT_ENABLE_ALL)[0]
    for name, expected in export.project.expected[0].items():
        assert is_real(expected) or np.array_equal(results[name], expected)


@pytest.mark.parametrize("profile", PROFILES)
def test_a_models_own_rounding_stays(tmp_path, profile):
    g = Graph(opset=21)
    grid = 0.37, np.int16(5)
    name = g.DequantizeLinear(g.QuantizeLinear(g.input(50), *grid), *grid)
    export = Export(Project(g, tmp_path), profile)
    actual = export.results(LEVELS.ORT_ENABLE_ALL)[0][name]
    np.testing.assert_allclose(actual, export.project.expected[0][name], atol=1e-6)


@pytest.mark.parametrize(("opset", "profile"), [(11, None), (19, None), (11, "int8"), (17, "int8")])
def test_host_nodes_are_inlined(tmp_path, opset, profile):
    g = Graph(opset)
    x = g.conv(g.input(1, 4, 16, 16), 8, 4, 3, 3)
    values, places = g.TopK(x, ints(6), results=2)
    g.Reshape(g.Mul(places, places), ints(-1), **({"allowzero": 0} if opset > 13 else {}))
    y = g.conv(values, 8, 8, 1, 1)
    g.outputs = [y]
    export = Export(Project(g, tmp_path), profile)
    assert export.ops.count("TopK") == 1
    export.assert_scores_alike([y])


def test_a_host_node_that_the_profile_lacks_is_refused(g, tmp_path):
    g.GridSample(g.conv(g.input(1, 4, 8, 8), 4, 4, 1, 1), g.normal(1, 3, 5, 2) / 2)
    Project(g, tmp_path).assert_refused("GridSample", "opset 13", flags=flags_for("int8"))


def test_an_output_of_open_shape_comes_from_the_host(g, tmp_path):
    name = g.NonZero(g.Greater(g.exact(4, 8), 0.03))
    project, model = Project(g, tmp_path), g.model()
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info(name, TensorProto.INT64, [2, "n"]))
    onnx.save(model, project.model)
    export = Export(project)
    assert export.model.graph.output == model.graph.output
    assert np.array_equal(export.results(LEVELS.ORT_ENABLE_ALL)[0][name], project.expected[0][name])


def test_a_program_that_filters_candidates_is_refused(tmp_path):
    detector = Detector(with_anchors, tmp_path)
    detector.assert_refused("'ppu'", flags=[*detector.config(0.3), "--export_qdq"])


@pytest.mark.parametrize("seed", range(12))
def test_random_graph(seed, tmp_path):
    grower = Grower(seed)
    # It may be better, where the program's tables are coarser than its scales.
    assert Export(Project(grower.g, tmp_path)).gains(grower.steady_outputs()).min(initial=0) > -1
