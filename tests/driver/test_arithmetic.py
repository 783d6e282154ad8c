from itertools import product

import numpy as np
import pytest
from harness import Graph, ints

SHAPES = [
    ((2, 3, 4, 5), (2, 3, 4, 5)),
    ((2, 3, 4, 5), (3, 1, 1)),
    ((2, 3, 4, 5), (5,)),
    ((2, 3, 4, 5), ()),
    ((2, 1, 4, 1), (3, 1, 5)),
    ((2, 3, 2, 3, 2, 3), (3, 1, 3, 1, 3)),
    ((7,), (1,)),
]


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Min", "Max"])
def test_broadcasting(op, g, check):
    for a, b in SHAPES:
        x = g.input(*a)
        for other in [g.input(*b, scale=2), g.normal(*b) / 2]:
            getattr(g, op)(x, other)
            getattr(g, op)(other, x)
    check(g)


def test_more_than_two_operands_and_division(g, check):
    a, b, c = g.input(3, 8), g.input(8), g.input(3, 1)
    g.Sum(a, b, c)
    g.Max(a, b, c)
    g.Min(a)
    g.Div(a, 1 + np.abs(g.normal(8)))
    g.Div(a, -4.0)
    check(g)


def test_gates_and_residuals_larger_than_sram(g, check):
    x = g.Relu(g.conv(g.input(1, 3, 64, 60), 24, 3, 1, 1))
    gate = g.HardSigmoid(g.conv(g.GlobalAveragePool(x), 24, 24, 1, 1))
    g.Sub(x, g.Mul(x, gate))
    g.Mul(x, g.Sigmoid(g.conv(x, 1, 24, 1, 1)))
    check(g)


def test_batch_normalization(g, check):
    def norm(x):
        variance = np.abs(g.normal(6))
        return g.BatchNormalization(x, g.normal(6), g.normal(6), g.normal(6), variance, epsilon=0.5)

    x = g.input(2, 6, 5, 4)
    g.Relu(norm(g.conv(x, 6, 6, 3, 3)))
    g.conv(g.Relu(norm(x)), 4, 6, 3, 3, pads=[1] * 4)
    norm(g.Relu(g.conv(x, 6, 6, 1, 1)))
    norm(g.Add(g.conv(x, 6, 6, 1, 1), x))
    for shape in [(3, 6), (2, 6, 6), (1, 6, 2, 3, 4)]:
        norm(g.input(*shape))
    check(g)


@pytest.mark.parametrize("op", ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"])
def test_reductions(op, g, check):
    reduce = getattr(g, op)
    x = g.input(2, 3, 4, 5, mean=0.5)
    for axes, keep in product([[0], [1], [-1], [2, 3], [0, 2], [3, 1], None], [0, 1]):
        reduce(x, axes, keepdims=keep)
    reduce(x, ints(), noop_with_empty_axes=1)
    reduce(g.conv(x, 6, 3, 1, 1), [1])
    reduce(g.input(2, 3, 2, 3, 2, 3, mean=0.5), [0, 2, 4])
    reduce(g.input(3, 70000, mean=0.5), [1])
    reduce(g.input(3, 5000, 2, mean=0.5), [0, 1])
    check(g)


def test_reductions_of_views(g, check):
    x = g.input(4, 5, 6, 7, mean=0.5)
    g.ReduceSum(g.Slice(x, [1, 1, 1, 1], [4, 5, 6, 7], [0, 1, 2, 3], [2, 2, 2, 2]), [0, 1, 2])
    g.ReduceSum(g.Slice(g.input(3, 3, 3, 3, 3, 4, mean=0.5), [1] * 5, [3] * 5), [0, 1, 2, 3, 4])
    g.ReduceSum(g.input(*[2, 3] * 4, 2, mean=0.5), [0, 2, 4, 6])
    g.ReduceSum(g.input(2, 2, 3, 4, 5, mean=0.5), [4])
    wide = g.Expand(g.input(4, 1, 1, mean=0.5), [4, 5, 6])
    for axis in range(3):
        g.ReduceSum(wide, [axis])
    check(g)


def test_axes_as_attributes(check):
    g = Graph(opset=11)
    x = g.input(2, 3, 4)
    g.ReduceSum(x, axes=[1], keepdims=0)
    g.ReduceMean(x, axes=[0, -1])
    check(g)


def test_division_and_powers_at_run_time(g, check):
    x, y = g.input(3, 20), g.positive(3, 20)
    g.Div(x, y)
    g.Div(x, g.positive(3, 1))
    g.Div(2.0, y)
    g.Mean(x, y, g.input(20))
    for exponent in [2.0, 0.5, -1.0, 1.5]:
        g.Pow(y, exponent)
    g.Pow(x, 2.0)
    g.Pow(2.0, y)
    check(g)


def test_reductions_of_functions(g, check):
    x, y = g.input(3, 4, 5), g.positive(3, 4, 5, low=0.8, high=1.25)
    for axes, keep in [([1], 1), ([0, -1], 0)]:
        for reduce in [g.ReduceL1, g.ReduceL2, g.ReduceSumSquare, g.ReduceLogSumExp]:
            reduce(x, axes, keepdims=keep)
        g.ReduceLogSum(y, axes, keepdims=keep)
        g.ReduceProd(y, axes, keepdims=keep)
    # The exponentials alone would overflow.
    g.ReduceLogSumExp(g.input(3, 8, mean=200), [1])
    check(g)


def test_running_sums(g, check):
    x = g.input(3, 7, 5, mean=0.5)
    for axis, exclusive, reverse in product([0, 1, -1], [0, 1], [0, 1]):
        g.CumSum(x, axis, exclusive=exclusive, reverse=reverse)
    check(g)


def test_scalars(g, check):
    g.Neg(g.input())
    g.Tanh(g.Mul(g.Add(g.input(), g.input()), 0.3))
    g.Mul(g.input(2, 5), g.Exp(g.input(scale=0.2)))
    check(g, floor=25)
