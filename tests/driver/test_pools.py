from itertools import product

import numpy as np
from harness import Project

WINDOWS = [
    {"kernel_shape": [2, 2], "strides": [2, 2]},
    {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]},
    {"kernel_shape": [3, 2], "strides": [1, 3], "pads": [2, 0, 0, 1]},
    {"kernel_shape": [2, 3], "strides": [3, 2], "dilations": [3, 2], "pads": [0, 1, 1, 0]},
    {"kernel_shape": [1, 1], "strides": [2, 2]},
    {"kernel_shape": [8, 11]},
]


def test_max_pool(g, check):
    # Below zero, so that padding with zeros would show.
    x = g.input(2, 5, 8, 11, mean=-2)
    for window, ceil in product(WINDOWS, [0, 1]):
        g.MaxPool(x, ceil_mode=ceil, **window)
    check(g)


def test_average_pool(g, check):
    x = g.input(2, 5, 8, 11, mean=1)
    for window, ceil, count in product(WINDOWS, [0, 1], [0, 1]):
        g.AveragePool(x, ceil_mode=ceil, count_include_pad=count, **window)
    check(g)


def test_auto_pad_and_one_axis(g, check):
    image, row = g.input(1, 3, 8, 7), g.input(1, 3, 20)
    for pool, mode in product([g.MaxPool, g.AveragePool], ["SAME_UPPER", "SAME_LOWER", "VALID"]):
        pool(image, kernel_shape=[3, 2], strides=[2, 2], auto_pad=mode)
        pool(row, kernel_shape=[4], strides=[3], auto_pad=mode)
    check(g)


def test_ceil_mode_counts_padding_but_not_its_overhang(g, tmp_path):
    x = g.input(1, 1, 8, 8)
    g.samples[x][:] = 1
    flags = {"ceil_mode": 1, "count_include_pad": 1}
    even = g.AveragePool(x, **flags, **WINDOWS[1])
    # By hand, because ONNX Runtime 1.24 counts the last row of this one differently.
    dilated = g.AveragePool(
        x, **flags, kernel_shape=[2, 2], strides=[3, 8], dilations=[3, 1], pads=[1, 1, 0, 0]
    )
    project = Project(g, tmp_path)
    project.compile()
    results = project.simulate(project.samples / "0.npz")
    edge = [2 / 3, 1, 1, 1, 1 / 2]
    np.testing.assert_allclose(results[even][0, 0], np.outer(edge, edge), atol=0.005)
    np.testing.assert_allclose(results[dilated][0, 0], np.outer([0.5, 1, 1], [0.5, 1]), atol=0.005)


def test_global_pools(g, check):
    for shape in [(2, 70, 7, 7), (1, 3, 300, 290), (1, 4, 9000), (1, 2, 3, 4, 5), (1, 6, 1, 1)]:
        x = g.Add(g.input(*shape), g.normal(shape[1], *[1] * (len(shape) - 2)))
        g.GlobalAveragePool(x)
        g.GlobalMaxPool(x)
    check(g)


def test_pools_larger_than_sram(g, check):
    x = g.input(1, 20, 90, 80, mean=1)
    g.MaxPool(x, **WINDOWS[1])
    g.AveragePool(x, **WINDOWS[1])
    g.AveragePool(x, kernel_shape=[45, 40], strides=[45, 40])
    check(g)


def test_three_axes(g, check):
    x = g.input(1, 3, 5, 6, 7, mean=-2)
    padded = {"kernel_shape": [3, 2, 3], "strides": [2, 1, 2], "pads": [1, 0, 1, 1, 1, 0]}
    for pool, ceil in product([g.MaxPool, g.AveragePool], [0, 1]):
        pool(x, kernel_shape=[2, 2, 2], strides=[2, 2, 2], ceil_mode=ceil)
        pool(x, ceil_mode=ceil, **padded)
    # With unequal pads, ONNX Runtime 1.24 miscounts these windows.
    g.AveragePool(x, count_include_pad=1, kernel_shape=[3, 3, 3], pads=[1] * 6)
    g.MaxPool(x, kernel_shape=[2, 2, 2], dilations=[2, 1, 3])
    check(g)


def test_lp_pools(g, check):
    for p, shape in product([1, 2, 3], [(2, 3, 11), (1, 3, 6, 7), (1, 2, 4, 5, 4)]):
        x, axes = g.input(*shape), len(shape) - 2
        g.LpPool(x, p=p, kernel_shape=[3] * axes, strides=[2] * axes, pads=[1, 0] * axes)
        g.GlobalLpPool(x, p=p)
    check(g)
