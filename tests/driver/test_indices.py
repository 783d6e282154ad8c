"""Integers keep their type and every bit, whether they pick values or are the result."""

from itertools import product

import numpy as np
from harness import Project, ints
from onnx import TensorProto


def test_an_embedding_table(g, tmp_path):
    ids = g.integers(1, 8, high=5000)
    g.samples[ids][0, 0, :4] = 0, 4999, 4998, -1
    g.Gather(g.normal(5000, 16), ids)
    Project(g, tmp_path).check()


def test_indices_beyond_those_of_calibration(g, tmp_path):
    ids = g.integers(1, 8, high=10)
    y = g.Gather(g.normal(70000, 4), ids)
    project = Project(g, tmp_path)
    assert project.compile("--calibration_method", "minmax")["host_ops"] == 0
    feeds = {ids: ints(69999, 65536, 65535, 32768, 256, 255, -70000, -1)[None]}
    np.savez(tmp_path / "far.npz", **feeds)
    actual, expected = project.simulate(tmp_path / "far.npz")[y], g.expected(feeds)[y]
    np.testing.assert_allclose(actual, expected, atol=0.05)


def test_gather_along_each_axis(g, check):
    x = g.input(5, 6, 7)
    for axis in range(3):
        for indices in [2, -1, [4, 0, 0, -2], [[1, 2], [3, 1]]]:
            g.Gather(x, indices, axis=axis)
        g.Gather(x, g.integers(2, 3, low=-5, high=5), axis=axis)
    g.Gather(x, g.integers(high=5, dtype=np.int32))
    check(g)


def test_gather_elements_and_tuples(g, check):
    x = g.input(4, 5, 6)
    for axis in range(3):
        g.GatherElements(x, g.integers(3, 4, 5, low=-4, high=4), axis=axis)
        g.GatherElements(x, g.random.integers(4, size=(4, 2, 6)), axis=axis)
    for depth in [1, 2, 3]:
        g.GatherND(x, g.integers(7, depth, low=-4, high=4))
    g.GatherND(x, g.integers(4, 3, 1, high=5), batch_dims=1)
    g.GatherND(x, [[0, 1], [3, 4]])
    check(g)


def test_one_hot_and_scatter(g, check):
    for axis in [0, -1]:
        g.OneHot(g.integers(3, 4, low=-7, high=7), 7, np.float32([-1, 2]), axis=axis)
    x = g.input(4, 5, 6)
    g.ScatterND(x, [[2], [0]], g.input(2, 5, 6))
    g.ScatterND(x, [[1, 4], [3, 0]], g.normal(2, 6))
    check(g)


def test_the_index_of_the_largest_and_the_smallest(g, check):
    # A long axis has ties, and indices that 8 bits cannot hold.
    x = g.exact(3, 700, 4)
    for find, axis, last in product([g.ArgMax, g.ArgMin], range(3), [0, 1]):
        find(x, axis=axis, select_last_index=last, keepdims=axis % 2)
    g.Gather(g.normal(700, 3), g.ArgMax(x, axis=1, keepdims=0))
    check(g)


def test_pixels_that_the_model_casts_itself(g, check):
    pixels = g.Cast(g.integers(1, 3, 8, 8, high=256, dtype=np.uint8), to=TensorProto.FLOAT)
    g.conv(g.Div(pixels, 255.0), 4, 3, 3, 3)
    check(g)


def test_integers_of_each_type_are_moved_exactly(g, tmp_path):
    for dtype in [np.uint8, np.int8, np.int16, np.uint16, np.int32, np.int64]:
        limits = np.iinfo(np.int32 if dtype is np.int64 else dtype)
        x = g.integers(3, 8, low=limits.min, high=limits.max + 1, dtype=dtype)
        g.Concat(g.Transpose(x), g.Reshape(x, [8, 3]), axis=1)
        g.Gather(g.Slice(x, [1], [7], [1], [2]), [2, 0])
    # The float module has only 24 bits for them.
    Project(g, tmp_path).check_programs()


def test_arithmetic_on_indices_runs_on_the_host(g, check):
    g.Gather(g.normal(100, 8), g.Add(g.integers(1, 6, high=50), 50))
    g.Mul(g.integers(5, low=-40000, high=40000), 50001)
    check(g, host=["Add", "Mul"], flags=["--aggressive_partitioning"])


def test_an_arg_max_along_more_than_the_smallest_sram(g, check):
    x = g.input(2, 40000)
    g.samples[x][..., [777, 39000]] = 9
    g.ArgMax(x, axis=1)
    check(g)
