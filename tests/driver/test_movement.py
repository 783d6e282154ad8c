from itertools import permutations

import numpy as np
import pytest
from harness import Graph


def test_concat(g, check):
    x = g.input(2, 3, 4, 5)
    for axis in range(-1, 3):
        a, b = g.conv(x, 3, 3, 1, 1), g.Relu(g.conv(x, 3, 3, 1, 1))
        g.Concat(a, x, g.normal(2, 3, 4, 5), a, axis=axis)
        g.Tanh(g.Concat(g.Concat(b, a, axis=axis), b, axis=axis))
    g.Concat(x, axis=0)
    g.Concat(x, g.normal(2, 0, 4, 5), axis=1)
    check(g)


def test_split_and_slice(g, check):
    x = g.input(2, 7, 6, 9)
    for source in [x, g.conv(x, 7, 7, 1, 1)]:
        g.Split(source, [1, 4, 2], axis=1, results=3)
        g.Split(source, axis=-1, num_outputs=2, results=2)
        g.Slice(source, [1, -4], [2**62, -1], [1, 3])
        g.Slice(source, [0, 1, 2], [7, 6, 9], [1, 2, 3], [3, 2, 4])
        g.Slice(source, [-1, 4], [-(2**62), 0], [1, 2], [-1, -2])
        g.conv(g.Slice(source, [1], [7], [1], [2]), 4, 3, 3, 3)
        g.MaxPool(g.Slice(source, [2], [5], [1]), kernel_shape=[2, 2])
    check(g)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad(mode, g, check):
    x = g.input(1, 4, 5, 6)
    g.Pad(x, [0, 1, 2, 3, 0, 2, 0, 1], mode=mode)
    g.Pad(x, [2, 1], 1.5, [-1], mode=mode)
    g.Pad(x, [0, 0, -1, 2, 0, 0, 0, 1], mode=mode)
    g.Pad(g.input(7), [3, 2], mode=mode)
    padded = g.Pad(x, [0, 0, 1, 0, 0, 0, 2, 3], mode=mode)
    g.conv(padded, 4, 4, 3, 3, pads=[1, 1, 0, 0])
    g.MaxPool(padded, kernel_shape=[2, 2])
    g.AveragePool(padded, kernel_shape=[3, 3], pads=[1] * 4)
    check(g)


def test_max_pool_after_padding_with_minus_infinity(g, check):
    # This is how PyTorch models spell TensorFlow's "same" pooling.
    x = g.input(1, 4, 8, 8, mean=-2)
    for lowest in [-np.inf, float(np.finfo(np.float32).min)]:
        g.MaxPool(g.Pad(x, [0, 0, 0, 0, 0, 0, 1, 1], lowest), kernel_shape=[3, 3], strides=[2, 2])
    check(g)


def test_transposes(g, check):
    for shape in [(7,), (70, 33), (3, 4, 5), (2, 3, 4, 5)]:
        x = g.input(*shape)
        for order in permutations(range(len(shape))):
            g.Transpose(x, perm=order)
    x = g.input(2, 3, 4, 5, 6)
    for order in list(permutations(range(5)))[::7]:
        g.Relu(g.Transpose(x, perm=order))
    g.Transpose(g.input(300, 5, 250))
    check(g)


def test_reshapes(g, check):
    x = g.input(2, 4, 3, 6)
    for source in [x, g.conv(x, 4, 4, 1, 1)]:
        for shape in [[-1], [0, -1], [0, 0, -1], [8, 18], [3, 8, 6], [2, 2, 2, 3, 6], [9, 16]]:
            g.Reshape(source, shape)
        for axis in [0, 2, 4, -1]:
            g.Flatten(source, axis=axis)
        g.Squeeze(g.Unsqueeze(source, [0, -1, 3]), [3])
        g.Squeeze(g.Unsqueeze(source, [1]))
        g.Expand(g.Unsqueeze(source, [2]), [2, 1, 1, 3, 1, 1])
        g.Cast(g.Dropout(g.Identity(source)), to=1)
    check(g)


def test_shuffles_between_convolutions(g, check):
    x = g.conv(g.input(1, 3, 4, 6), 12, 3, 1, 1)
    channels = g.Transpose(g.Reshape(x, [1, 3, 4, 4, 6]), perm=[0, 2, 1, 3, 4])
    left, right = g.Split(g.Reshape(channels, [1, 12, 4, 6]), [6, 6], axis=1, results=2)
    g.Concat(left, g.conv(right, 6, 6, 1, 1), axis=1)
    pixels = g.Transpose(g.Reshape(x, [1, 3, 2, 2, 4, 6]), perm=[0, 1, 4, 2, 5, 3])
    g.conv(g.Reshape(pixels, [1, 3, 8, 12]), 4, 3, 3, 3)
    # Four tiny samples would leave each range much room.
    check(g, flags=["--bare_calibration"])


def test_attributes_of_old_opsets(check):
    g = Graph(opset=9)
    x = g.input(1, 4, 6)
    g.Pad(x, pads=[0, 1, 0, 0, 0, 2], value=2.0)
    g.Slice(x, starts=[1], ends=[-1], axes=[2])
    g.Split(x, axis=1, split=[1, 3], results=2)
    g.Split(x, axis=2, results=3)
    g.Unsqueeze(g.Squeeze(x, axes=[0]), axes=[2])
    check(g)


def test_blocks_of_pixels(g, check):
    x = g.conv(g.input(2, 3, 4, 6), 36, 3, 1, 1)
    for size in [2, 3]:
        g.DepthToSpace(x, blocksize=size, mode="DCR")
        g.DepthToSpace(x, blocksize=size, mode="CRD")
    g.conv(g.SpaceToDepth(x, blocksize=2), 4, 144, 1, 1)
    check(g)


def test_tiles_triangles_and_crops(g, check):
    x = g.input(2, 5, 7)
    g.Tile(x, [2, 1, 3])
    for diagonal in [-2, 0, 3]:
        g.Trilu(x, diagonal, upper=0)
        g.Trilu(x, diagonal, upper=1)
    g.CenterCropPad(x, [8, 4], axes=[1, 2])
    g.ReverseSequence(x, [3, 5], batch_axis=0, time_axis=1)
    check(g)
