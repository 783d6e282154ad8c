"""Data movement that folds into weights, or into the order of other work, changes no result."""

import numpy as np
import pytest
from harness import Graph, Project, ints, report

SIZE = 4


def shuffle(g, x, channels, groups, after=lambda x: x):
    split = after(g.Reshape(x, [1, groups, channels // groups, SIZE, SIZE]))
    return after(g.Reshape(after(g.Transpose(split, perm=[0, 2, 1, 3, 4])), [1, -1, SIZE, SIZE]))


def checked_module(g, folder, floor=25):
    """The float module as it is calibrated."""
    project = Project(g, folder)
    project.check(floor)
    project.compile("--dump_ir", folder / "ir", "--export_qdq")
    assert report(*project.validating("--layers"))["layers"]
    [path] = (folder / "ir").glob("*-npu-order-channels.mlir")
    return path.read_text()


def test_units_that_split_and_shuffle(g, tmp_path):
    x = g.input(1, 6, SIZE, SIZE)
    x = shuffle(g, g.Concat(g.conv(x, 10, 6, 1, 1), g.conv(x, 10, 6, 1, 1), axis=1), 20, 2)
    for _ in range(3):
        kept, changed = g.Split(x, [10, 10], axis=1, results=2)
        x = shuffle(g, g.Concat(kept, g.Relu(g.conv(changed, 10, 10, 1, 1)), axis=1), 20, 2)
    g.conv(g.conv(x, 20, 1, 3, 3, group=20, pads=[1] * 4), 5, 20, 1, 1)
    g.conv(g.MaxPool(x, kernel_shape=[2, 2]), 5, 20, 1, 1)
    assert "npu.transpose" not in checked_module(g, tmp_path)


def test_a_shuffle_between_groups(g, tmp_path):
    x = g.input(1, 18, SIZE, SIZE)
    y = shuffle(g, g.Relu(g.conv(x, 27, 6, 1, 1, group=3)), 27, 3)
    g.Add(x, g.conv(g.conv(y, 27, 1, 3, 3, group=27, pads=[1] * 4), 18, 9, 1, 1, group=3))
    assert "npu.transpose" not in checked_module(g, tmp_path)


def test_a_shuffle_that_is_rounded_at_each_step(g, tmp_path):
    def rounded(x):
        grid = np.float32(0.04), np.uint8(128)
        return g.DequantizeLinear(g.QuantizeLinear(x, *grid), *grid)

    x = shuffle(g, rounded(g.conv(rounded(g.input(1, 6, SIZE, SIZE)), 8, 6, 1, 1)), 8, 2, rounded)
    g.conv(x, 4, 8, 1, 1)
    assert "npu.transpose" not in checked_module(g, tmp_path)


@pytest.mark.parametrize("seed", range(40))
def test_random_gathers_of_channels(seed, tmp_path):
    g = Graph(seed=seed)
    values = [(g.conv(g.input(1, 3, SIZE, SIZE), 12, 3, 1, 1), 12)]
    for _ in range(14):
        x, channels = values[-1 - g.random.integers(min(len(values), 3))]
        y, others = values[g.random.integers(len(values))]
        groups = int(g.random.choice([n for n in [1, 2, 3, 4] if channels % n == 0]))
        match g.random.integers(10):
            case 0 | 1:
                values.append((g.conv(x, 12, channels // groups, 1, 1, group=groups), 12))
            case 2:
                values.append(
                    (g.conv(x, channels, 1, 3, 3, group=channels, pads=[1] * 4), channels)
                )
            case 3:
                values.append((g.Tanh(g.Mul(x, g.normal(channels, 1, 1))), channels))
            case 4:
                values.append((g.Add(x, y) if channels == others else g.Relu(x), channels))
            case 5:
                values.append((g.Concat(x, y, axis=1), channels + others))
            case 6:
                first, step = g.random.integers(channels // 2 + 1), g.random.integers(1, 3)
                part = g.Slice(x, ints(first), ints(channels), ints(1), ints(step))
                values.append((part, len(range(first, channels, step))))
            case _:
                values.append((shuffle(g, x, channels, groups), channels))
    for x, channels in values:
        if x in g.output_names() and g.random.integers(4):
            g.conv(x, 3, channels, 1, 1)
    project = Project(g, tmp_path)
    project.assert_float_matches()
    project.compile()
    project.validate()


def test_blocks_of_pixels_before_a_convolution(g, tmp_path):
    x = g.input(2, 3, 8, 12)
    corners = [g.Slice(x, at, [8, 12], [2, 3], [2, 2]) for at in [[0, 0], [1, 0], [0, 1], [1, 1]]]
    g.conv(g.Concat(*corners, axis=1), 5, 12, 3, 2, pads=[1, 0, 2, 1], strides=[1, 2])
    g.conv(g.SpaceToDepth(g.input(1, 2, 6, 9), blocksize=3), 4, 18, 1, 1)
    module = checked_module(g, tmp_path)
    assert not any(op in module for op in ["npu.slice", "npu.concat", "npu.transpose"])
    macs = report("inspect", tmp_path / "out/m.npu")["macs"]
    assert macs == (2 * 5 * 3 * 5) * (12 * 3 * 2) + (2 * 3 * 4) * 18


def test_a_head_that_is_joined_and_split_again(g, tmp_path):
    levels = []
    for size in [4, 2]:
        x = g.input(1, 6, size, size)
        both = g.Concat(g.conv(x, 12, 6, 1, 1), g.conv(x, 5, 6, 1, 1), axis=1)
        levels.append(g.Reshape(both, [1, 17, -1]))
    boxes, classes = g.Split(g.Concat(*levels, axis=2), [12, 5], axis=1, results=2)
    bins = g.Softmax(g.Transpose(g.Reshape(boxes, [1, 4, 3, 20]), perm=[0, 2, 1, 3]), axis=1)
    g.Concat(g.Reshape(g.conv(bins, 1, 3, 1, 1), [1, 4, 20]), g.Sigmoid(classes), axis=1)
    module = checked_module(g, tmp_path)
    assert not any(text in module for text in ["x17xf32", "npu.slice", "npu.transpose"])
