import numpy as np
from harness import Project
from onnx import TensorProto

COMPARISONS = ["Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"]


def test_comparisons_of_reals(g, check):
    x, y = g.exact(4, 30, 9), g.exact(30, 1)
    for op in COMPARISONS:
        for operands in [(x, y), (x, 0.5), (-1.0, x), (x, 0.51)]:
            getattr(g, op)(*operands)
    check(g)


def test_comparisons_of_large_integers(g, tmp_path):
    # Neighbours that no float of 32 bits can tell apart.
    x, y = (g.integers(5, 8, low=2**30, high=2**30 + 3) for _ in range(2))
    for op in COMPARISONS:
        getattr(g, op)(x, y)
    g.Less(x, 2**30 + 1)
    Project(g, tmp_path).check_programs(host=["Less"], flags=["--aggressive_partitioning"])


def test_boolean_operators(g, check):
    a, b = g.booleans(3, 4, 5), g.booleans(4, 1)
    for op in [g.And, g.Or, g.Xor, g.Equal]:
        op(a, b)
        op(g.Not(a), g.normal(5) > 0)
    check(g)


def test_where(g, check):
    mask, x, y = g.booleans(4, 1, 6), g.input(4, 5, 6), g.input(5, 1, scale=3)
    for operands in [(x, y), (x, 0.0), (2.0, y), (1.0, -1.0)]:
        g.Where(mask, *operands)
    g.Where(g.normal(5, 6) > 0, x, y)
    g.Where(mask, g.integers(5, 6, high=100000), -1)
    g.Where(g.Greater(x, 0.0), x, g.Mul(x, 0.1))
    check(g)


def test_casts(g, check):
    real, whole, flag = g.exact(4, 50), g.integers(4, 50, low=-100, high=100), g.booleans(4, 50)
    for x in [real, whole, flag]:
        for to in [TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT8, TensorProto.BOOL]:
            g.Cast(x, to=to)
    g.CastLike(whole, real)
    g.Mul(real, g.CastLike(flag, np.float32([0])))
    # From 64 bits to 8, integers wrap around.
    check(g, host=["Cast"], flags=["--aggressive_partitioning"])


def test_an_input_that_decides_is_exact_although_a_product_reads_it_too(g, check):
    x = g.feed(np.float32(g.random.integers(0, 20, (4, 4, 16))))
    g.Cast(x, to=TensorProto.INT64)
    g.MatMul(x, g.weights(16, 4))
    check(g)


def test_a_choice_guards_a_function_where_it_is_undefined(g, check):
    x = g.input(16, 8)
    g.Where(g.Greater(x, 0.0), g.Log(x), 0.0)
    check(g, floor=50)
