"""A model that is already quantized keeps its scales, and needs no samples."""

from itertools import product

import numpy as np
import onnx
import pytest
from harness import SAMPLES, TARGETS, Project, floats, is_real, report, run
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

SCALE, ZERO = np.float32(0.05), np.uint8(128)
WEIGHT_SCALES = floats([0.002, 0.003, 0.004, 0.005])


def weights(g, *shape):
    # Seven bits, since ONNX Runtime's sums of two products saturate on some CPUs.
    return g.random.integers(-63, 64, shape, np.int8)


def output_step(graph, name):
    """The scale of the DequantizeLinear that gives an output."""
    [node] = [node for node in graph.nodes if name in node.output]
    assert node.op_type == "DequantizeLinear"
    [scale] = [constant for constant in graph.constants if constant.name == node.input[1]]
    return numpy_helper.to_array(scale).item()


def check_without_samples(g, folder, steps=1):
    project = Project(g, folder)
    for target in TARGETS:
        assert report(*project.compiling("--target", target))["host_ops"] == 0
        project.validate()
    for subject in [project.model, project.program]:
        for name, actual, expected in project.compare(subject):
            step = output_step(g, name) if is_real(expected) else 1
            assert np.abs(np.float64(actual) - expected).max() <= 1.01 * steps * step, name
    return project


def test_a_convolution_between_quantize_and_dequantize(g, tmp_path):
    x = g.DequantizeLinear(g.QuantizeLinear(g.input(1, 4, 8, 8), SCALE, ZERO), SCALE, ZERO)
    w = g.DequantizeLinear(weights(g, 4, 4, 3, 3), WEIGHT_SCALES, np.zeros(4, np.int8), axis=0)
    b = g.DequantizeLinear(np.int32([900, -4000, 0, 2500]), SCALE * WEIGHT_SCALES, axis=0)
    y = g.DequantizeLinear(
        g.QuantizeLinear(g.Conv(x, w, b, pads=[1] * 4), SCALE, ZERO), SCALE, ZERO
    )
    project = check_without_samples(g, tmp_path)
    [port] = report("inspect", project.program)["inputs"]
    assert port["scale"] == [pytest.approx(SCALE)]
    levels = project.simulate(project.samples / "0.npz")[y] / SCALE
    np.testing.assert_allclose(levels, np.round(levels), atol=0.01)


def test_the_same_as_one_op_on_integers(g, tmp_path):
    x = g.integers(1, 4, 8, 8, low=64, high=192, dtype=np.uint8)
    w = weights(g, 4, 4, 3, 3), WEIGHT_SCALES, np.zeros(4, np.int8)
    g.QLinearConv(x, SCALE, ZERO, *w, SCALE, ZERO, np.int32([900, -4000, 0, 2500]), pads=[1] * 4)
    # Unsigned weights with a zero point of their own.
    w = g.random.integers(0, 128, (8, 5), np.uint8), np.float32(0.004), np.uint8(57)
    g.QLinearMatMul(x, SCALE, np.uint8(120), *w, SCALE, np.uint8(100))
    check_without_samples(g, tmp_path)


def test_integer_products_are_exact(g, tmp_path):
    x = g.integers(1, 4, 8, 8, high=256, dtype=np.uint8)
    g.ConvInteger(x, g.random.integers(0, 128, (5, 4, 3, 3), np.uint8), np.uint8(7), pads=[1] * 4)
    g.MatMulInteger(x, weights(g, 8, 5), ZERO, np.int8(3))
    check_without_samples(g, tmp_path, steps=0)


def test_values_beyond_the_models_range_saturate(g, tmp_path):
    for zero in [np.uint8(0), np.uint8(200), np.int8(-20)]:
        g.DequantizeLinear(g.QuantizeLinear(g.input(4, 50, scale=8), SCALE, zero), SCALE, zero)
    g.QuantizeLinear(g.input(4, 50, scale=8), SCALE, ZERO)
    check_without_samples(g, tmp_path)


class Samples(quantization.CalibrationDataReader):
    def __init__(self, graph):
        self.samples = map(graph.sample, range(SAMPLES))

    def get_next(self):
        return next(self.samples, None)


def quantize(g, folder, **options):
    """Replaces a graph's nodes with those of ONNX Runtime's quantizer."""
    g.outputs, source, result = g.output_names(), folder / "float.onnx", folder / "quantized.onnx"
    onnx.save(g.model(), source)
    quantization.quantize_static(source, result, Samples(g), reduce_range=True, **options)
    graph = onnx.load(result).graph
    g.nodes, g.constants = list(graph.node), list(graph.initializer)


def small_network(g):
    """Has a node for each quantized op that the quantizer writes."""
    x = g.Relu(g.conv(g.input(1, 3, 10, 10), 8, 3, 3, 3, pads=[1] * 4))
    residual = g.Add(g.LeakyRelu(g.conv(x, 8, 1, 3, 3, group=8, pads=[1] * 4)), x)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    pooled = g.Concat(g.MaxPool(x, **window), g.AveragePool(residual, **window), axis=1)
    features = g.Flatten(g.GlobalAveragePool(pooled))
    g.Gemm(features, g.weights(6, 16), g.normal(6), transB=1)
    g.Mul(x, g.Sigmoid(x))
    g.Softmax(g.MatMul(g.input(5, 16), g.weights(16, 12) / 2))


@pytest.mark.parametrize(
    "form, per_channel, kind",
    list(product(QuantFormat, [False, True], [QuantType.QUInt8, QuantType.QInt8])),
    ids=str,
)
def test_a_network_from_onnx_runtimes_quantizer(form, per_channel, kind, g, tmp_path):
    small_network(g)
    types = {"activation_type": kind, "weight_type": kind}
    quantize(g, tmp_path, quant_format=form, per_channel=per_channel, **types)
    check_without_samples(g, tmp_path, steps=2)


def test_the_float_part_of_a_model_is_calibrated(g, check):
    x = g.DequantizeLinear(g.QuantizeLinear(g.input(1, 4, 8, 8), SCALE, ZERO), SCALE, ZERO)
    w = g.DequantizeLinear(weights(g, 4, 4, 3, 3), WEIGHT_SCALES, axis=0)
    g.conv(g.Tanh(g.Conv(x, w)), 4, 4, 3, 3)
    check(g)


def test_tensors_that_the_scales_do_not_bound_are_calibrated(g, tmp_path):
    x = g.DequantizeLinear(g.QuantizeLinear(g.input(4, 12), SCALE, ZERO), SCALE, ZERO)
    mask = g.Cast(g.integers(1, 12, high=2), to=onnx.TensorProto.FLOAT)
    g.Softmax(g.Add(x, g.Mul(g.Sub(1.0, mask), -10000.0)))
    project = Project(g, tmp_path)
    assert "no samples" in run(*project.compiling(), status=1).stderr
    project.check(floor=50)
