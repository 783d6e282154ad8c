import numpy as np
import pytest
from harness import Graph, Project, floats

PLAIN = "Abs Celu Elu Erf Exp Gelu HardSigmoid HardSwish LeakyRelu Mish Neg Relu Selu Sigmoid"
ACTIVATIONS = [(op, {}) for op in [*PLAIN.split(), "Softplus", "Softsign", "Swish", "Tanh"]] + [
    ("Celu", {"alpha": 2.0}),
    ("Elu", {"alpha": 0.3}),
    ("Gelu", {"approximate": "tanh"}),
    ("HardSigmoid", {"alpha": 0.4, "beta": 0.2}),
    ("LeakyRelu", {"alpha": 0.3}),
    ("Selu", {"alpha": 0.5, "gamma": 2.0}),
    ("Swish", {"alpha": 0.5}),
]


def test_each_function_on_inputs_that_need_no_rounding(tmp_path):
    g = Graph(opset=24)
    x = g.input(1, 256)
    g.samples[x][:] = (np.arange(256) - 128) / 32
    for op, attributes in ACTIVATIONS:
        getattr(g, op)(x, **attributes)
    # Only the table and the 16-bit output err. The two kinds of Gelu are 75 dB apart.
    Project(g, tmp_path).check(floor=78, flags=["--bare_calibration"])


def test_each_function_in_the_stage_of_a_convolution(check):
    g = Graph(opset=24)
    x = g.input(1, 4, 6, 6)
    for op, attributes in ACTIVATIONS:
        getattr(g, op)(g.conv(x, 5, 4, 3, 3), **attributes)
    check(g)


def test_functions_spelt_out(g, check):
    x = g.input(1, 4, 6, 6)
    a, b, c = (g.conv(x, 4, 4, 3, 3, pads=[1] * 4) for _ in range(3))
    g.Add(g.Mul(a, g.Sigmoid(a)), x)
    g.Div(g.Mul(b, g.Clip(g.Add(b, 3.0), 0.0, 6.0)), 6.0)
    g.Max(c, g.Mul(c, 0.1))
    g.Mul(x, x)
    g.Sub(x, g.Tanh(x))
    check(g)


def test_clip_and_prelu(g, check):
    x = g.input(1, 4, 6, 5)
    for low, high in [(0.0, 1.0), (None, 0.5), (-0.5, None), (0.5, 1.5), (-2.0, -1.0), (1.0, -1.0)]:
        g.Clip(x, low, high)
        g.Clip(g.conv(x, 4, 4, 1, 1), low, high)
    g.Clip(x)
    for slope in [g.normal(1), g.normal(4, 1, 1), g.normal(5), g.normal(4, 6, 5)]:
        g.PRelu(g.conv(x, 4, 4, 1, 1), slope)
    check(g)


def test_clip_of_old_opsets(check):
    g = Graph(opset=9)
    x = g.input(3, 20)
    g.Clip(x, min=-0.5, max=1.0)
    g.Clip(x, max=0.25)
    check(g)


@pytest.mark.parametrize("opset", [7, 11, 13, 21])
def test_softmax(opset, check):
    g = Graph(opset)
    x = g.input(2, 3, 4, 5)
    g.Softmax(x)
    for axis in range(4):
        g.Softmax(x, axis=axis)
        g.Softmax(g.conv(x, 6, 3, 1, 1), axis=axis)
    check(g)


def test_stages_on_the_wide_product_that_ends_a_softmax(g, check):
    # Its steps are 2^-32, so a bias or a table's centre is too many of them for an offset.
    a, b, c, d = (g.Softmax(g.input(20, 2)) for _ in range(4))
    g.Sub(1.0, a)
    g.Relu(g.Add(b, floats([-0.4, 2])))
    g.Elu(c)
    g.Tanh(g.Add(d, g.input(20, 2, mean=1, scale=0.2)))
    check(g)


def test_softmax_along_short_and_long_axes(g, check):
    for length in [1, 2, 1000, 5000, 70000]:
        g.Softmax(g.input(2, length))
    g.Softmax(g.input(5000, 3), axis=0)
    g.Add(g.Relu(g.Softmax(g.input(3, 1))), g.input(3, 4))
    check(g)


def test_softmax_with_a_mask(g, check):
    x = g.input(2, 6, 6)
    for depth in [-1e4, -1e9, -np.inf]:
        mask = np.triu(np.full((6, 6), depth, np.float32), 1)
        g.Softmax(g.Add(x, mask))
        g.Softmax(g.Add(mask.T.copy(), g.MatMul(x, g.weights(6, 6))), axis=1)
    check(g)


def test_functions_on_their_own_domains(g, check):
    for op in ["Acos", "Asin", "Atanh", "Tan"]:
        getattr(g, op)(g.positive(2, 40, low=-0.9, high=0.9))
    for op in ["Acosh", "Log", "Reciprocal", "Sqrt"]:
        getattr(g, op)(g.positive(2, 40, low=1.2, high=5))
    for op in ["Asinh", "Atan", "Cos", "Cosh", "Sin", "Sinh"]:
        getattr(g, op)(g.positive(2, 40, low=-3, high=3))
    check(g)


def test_functions_with_jumps(g, check):
    x = g.exact(4, 200)
    for op in ["Ceil", "Floor", "Round", "Sign", "ThresholdedRelu"]:
        getattr(g, op)(x)
    g.Shrink(x, lambd=1.5, bias=0.5)
    # One value on the wrong side of a jump leaves less than 50 dB.
    check(g, floor=50)


def test_gelu_spelt_out(g, check):
    a, b = (g.MatMul(g.input(1, 9, 16), g.weights(16, 16)) for _ in range(2))
    g.Mul(g.Mul(a, g.Add(g.Erf(g.Div(a, 2**0.5)), 1.0)), 0.5)
    inner = g.Mul(g.Add(b, g.Mul(g.Pow(b, 3.0), 0.044715)), 0.7978846)
    g.Mul(g.Mul(b, 0.5), g.Add(g.Tanh(inner), 1.0))
    check(g)


def test_log_softmax_and_hardmax(g, check):
    x = g.exact(3, 4, 9)
    for axis in range(3):
        g.LogSoftmax(x, axis=axis)
        g.Hardmax(x, axis=axis)
    check(g)
