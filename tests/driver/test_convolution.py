import numpy as np
from harness import Project, floats


def test_groups(g, check):
    x = g.input(1, 12, 9, 7)
    g.conv(x, 70, 12, 3, 3)
    g.conv(x, 9, 4, 3, 2, group=3)
    g.conv(x, 12, 1, 3, 3, group=12, pads=[1] * 4)
    g.conv(x, 36, 1, 5, 5, group=12, strides=[2, 2])
    g.conv(x, 4, 3, 1, 1, group=4)
    g.conv(g.input(1, 150, 20, 20), 150, 1, 7, 7, group=150, pads=[3] * 4)
    g.conv(g.input(1, 1, 5, 5), 1, 1, 3, 3)
    check(g)


def test_strides_dilations_and_pads(g, check):
    x = g.input(2, 5, 11, 14)
    for shape, group in [((6, 5), 1), ((5, 1), 5)]:
        g.conv(x, *shape, 3, 3, group=group, dilations=[2, 3], pads=[2, 0, 1, 3])
        g.conv(x, *shape, 3, 2, group=group, strides=[3, 2], pads=[0, 1, 2, 0])
        g.conv(x, *shape, 1, 1, group=group, strides=[2, 3])
        g.conv(x, *shape, 1, 1, group=group, strides=[2, 2], pads=[0, 1, 4, 2])
        g.conv(x, *shape, 2, 2, group=group, strides=[5, 4])
        g.conv(x, *shape, 11, 14, group=group)
        g.conv(x, *shape, 13, 15, group=group, pads=[2] * 4)
    check(g)


def test_tiles_that_lie_wholly_in_the_padding(g, check):
    x = g.input(1, 16, 6, 30)
    g.conv(x, 48, 16, 3, 3, pads=[40, 5, 45, 9])
    g.conv(x, 48, 16, 1, 1, pads=[0, 0, 60, 30], strides=[1, 2])
    g.conv(x, 16, 1, 3, 3, group=16, pads=[50, 40, 50, 40], dilations=[3, 2])
    check(g)


def test_auto_pad(g, check):
    x = g.input(1, 3, 8, 9)
    for mode in ["SAME_UPPER", "SAME_LOWER", "VALID", "NOTSET"]:
        g.conv(x, 4, 3, 3, 4, auto_pad=mode, strides=[2, 2])
        g.conv(x, 4, 3, 2, 2, auto_pad=mode)
    check(g)


def test_one_axis(g, check):
    x = g.input(2, 6, 33)
    g.conv(g.Relu(g.conv(x, 8, 6, 5, pads=[3, 1], strides=[2])), 8, 1, 3, group=8, dilations=[2])
    g.conv(x, 4, 6, 4, auto_pad="SAME_LOWER")
    g.conv(g.input(1, 1, 1600), 8, 1, 400, strides=[50])
    check(g)


def test_layers_larger_than_sram(g, check):
    x = g.input(1, 24, 70, 66)
    g.Relu(g.Add(g.conv(x, 24, 24, 3, 3, pads=[1] * 4), x))
    g.conv(x, 40, 12, 3, 3, group=2, strides=[2, 1], dilations=[1, 2])
    check(g)


def test_partial_sums(g, tmp_path):
    # One filter alone is larger than tiny's SRAM.
    x = g.input(1, 8200, 3, 4)
    g.Sigmoid(g.Add(g.conv(x, 5, 8200, 3, 3, pads=[1] * 4), g.input(1, 5, 3, 4)))
    g.conv(x, 6, 4100, 3, 3, group=2)
    project = Project(g, tmp_path)
    project.check()
    project.compile("--target", "tiny", "--dump_ir", tmp_path / "ir")
    assert " partial %" in next((tmp_path / "ir").glob("*npu-to-atom.mlir")).read_text()


def test_zero_filters_give_their_bias(g, tmp_path):
    x = g.input(1, 4, 6, 6)
    weights = g.weights(4, 4, 3, 3)
    weights[1] = 0
    one = g.Conv(x, weights, floats([0, 3, 0, 0]))
    g.Conv(x, 0 * weights, floats([1, -2, 3, 0]))
    g.Conv(x, 0 * weights)
    g.conv(g.Relu(g.Sub(x, 1000.0)), 4, 4, 3, 3)
    project = Project(g, tmp_path)
    project.check()
    np.testing.assert_allclose(project.simulate(project.samples / "0.npz")[one][0, 1], 3, atol=1e-3)


def test_biases_too_large_for_an_accumulator(g, check):
    x = g.input(1, 2, 4, 4, scale=20, mean=64)
    tiny = np.full((2, 2, 1, 1), 1e-7, np.float32)
    g.Conv(x, tiny, floats([5, -4.5]))
    g.Tanh(g.Conv(x, tiny, floats([0.5, -1.5])))
    g.Relu(g.Conv(x, g.weights(2, 2, 1, 1), floats([1e9, -1e9])))
    g.Add(x, 1e12)
    check(g)


def test_shared_weights_suit_each_input(g, check):
    x = g.input(1, 4, 8, 8)
    weights, bias = g.Identity(g.weights(4, 4, 3, 3)), g.Identity(g.normal(4))
    g.Conv(x, weights, bias)
    g.Mul(g.Conv(g.Mul(x, 10.0), weights, bias), g.normal(4, 1, 1))
    check(g)


def test_three_axes(g, check):
    x = g.input(1, 3, 4, 8, 7)
    g.conv(g.Relu(g.conv(x, 6, 3, 2, 3, 3)), 4, 3, 3, 1, 1, group=2)
    g.conv(x, 5, 3, 3, 3, 3, pads=[1, 0, 2, 1, 1, 0], strides=[2, 1, 2])
    g.conv(x, 3, 1, 2, 2, 2, group=3, dilations=[2, 1, 3])
    g.conv(x, 4, 3, 3, 2, 3, auto_pad="SAME_LOWER", strides=[2, 2, 2])
    g.conv(g.input(2, 4, 5, 3, 3), 4, 4, 1, 1, 1)
    check(g)


def test_transposed_with_groups_and_output_padding(g, tmp_path):
    window = {"strides": [2, 2], "pads": [1] * 4, "output_padding": [1, 1]}
    y = g.ConvTranspose(g.input(1, 4, 5, 5), g.weights(4, 3, 3, 3), g.normal(6), group=2, **window)
    project = Project(g, tmp_path)
    project.check()
    assert project.simulate(project.samples / "0.npz")[y].shape == (1, 6, 10, 10)


def test_transposed_windows(g, check):
    x = g.input(2, 4, 5, 6)
    for kernel, window in [
        ((3, 3), {}),
        ((2, 2), {"strides": [2, 2]}),
        ((4, 4), {"strides": [2, 2], "pads": [1] * 4}),
        ((3, 2), {"strides": [3, 1], "pads": [0, 1, 2, 0], "output_padding": [2, 0]}),
        ((1, 2), {"strides": [3, 4]}),
        ((3, 2), {"strides": [2, 3], "dilations": [2, 2]}),
        ((3, 3), {"strides": [2, 2], "output_shape": [10, 12]}),
        ((3, 3), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
        ((3, 3), {"strides": [2, 2], "auto_pad": "SAME_LOWER"}),
    ]:
        g.ConvTranspose(x, g.weights(4, 3, *kernel), g.normal(3) / 4, **window)
    g.Relu(g.ConvTranspose(x, g.weights(4, 1, 4, 4), group=4, strides=[2, 2]))
    check(g)


def test_transposed_along_one_and_three_axes(g, check):
    g.ConvTranspose(g.input(1, 6, 19), g.weights(6, 2, 16), g.normal(2), strides=[8], pads=[4, 4])
    g.ConvTranspose(g.input(1, 3, 3, 4, 2), g.weights(3, 4, 2, 3, 2), strides=[2, 2, 1])
    check(g)
