from itertools import product


def test_gemm(g, check):
    for trans_a, trans_b, constant in product([0, 1], repeat=3):
        a = g.input(*((20, 3) if trans_a else (3, 20)))
        b = (g.normal if constant else g.input)(*((7, 20) if trans_b else (20, 7)))
        g.Gemm(a, b, g.normal(7), transA=trans_a, transB=trans_b, alpha=0.5, beta=-2.0)
    check(g)


def test_what_gemm_adds(g, check):
    a, b = g.input(4, 9), g.normal(9, 6)
    for c in [None, g.normal(), g.normal(4, 1), g.normal(4, 6), g.input(4, 6), g.input(6)]:
        g.Gemm(a, b, c, beta=3.0)
    g.Gemm(a, b, g.normal(6), beta=0.0)
    g.Gemm(a, b, g.normal(6), alpha=0.0)
    check(g)


def test_matmul(g, check):
    for a, b in [
        ((9,), (9, 5)),
        ((4, 9), (9,)),
        ((9,), (2, 9, 5)),
        ((2, 4, 9), (9, 5)),
        ((4, 9), (3, 9, 5)),
        ((2, 1, 4, 9), (3, 9, 5)),
        ((3, 4, 1), (3, 1, 5)),
        ((1, 4, 9), (1, 1, 9, 1)),
    ]:
        g.MatMul(g.input(*a), g.normal(*b))
        g.MatMul(g.normal(*a), g.input(*b))
        g.MatMul(g.input(*a), g.input(*b))
    x = g.input(9)
    g.MatMul(x, x)
    check(g)


def test_operands_that_are_views(g, check):
    x = g.input(2, 6, 10)
    turned = g.Transpose(x, perm=[0, 2, 1])
    g.MatMul(x, turned)
    g.MatMul(turned, x)
    g.MatMul(g.input(6, 3, 2), g.Transpose(x, perm=[1, 0, 2]))
    g.MatMul(g.input(10, 3, 6), g.Transpose(x, perm=[2, 1, 0]))
    g.MatMul(g.Expand(g.input(2, 4, 1), [2, 4, 6]), x)
    g.MatMul(x, g.Expand(g.input(2, 1, 3), [2, 10, 3]))
    g.MatMul(x, g.Expand(g.input(2, 10, 1), [2, 10, 3]))
    check(g)


def test_products_larger_than_sram(g, check):
    g.Add(g.MatMul(g.input(2, 90, 700), g.input(2, 700, 130)), g.input(90, 1, scale=20))
    g.MatMul(g.input(2, 70000), g.normal(70000, 3))
    g.MatMul(g.input(2, 70000), g.input(70000, 3))
    # Far from their zero points, these would overflow one accumulator.
    g.MatMul(g.input(2, 70000, mean=9), g.input(70000, 3, mean=9))
    check(g)


def test_attention(g, check):
    x = g.input(1, 10, 16)
    q, k, v = (g.Reshape(g.MatMul(x, g.weights(16, 16)), [1, 10, 2, 8]) for _ in range(3))
    scores = g.MatMul(g.Transpose(q, perm=[0, 2, 1, 3]), g.Transpose(k, perm=[0, 2, 3, 1]))
    mixed = g.MatMul(g.Softmax(g.Div(scores, 8**0.5)), g.Transpose(v, perm=[0, 2, 1, 3]))
    g.Add(g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [1, 10, 16]), x)
    check(g)


def test_einsum_of_one_operand(g, check):
    x = g.input(3, 4, 4, mean=0.5)
    for equation in ["bij->jbi", "bij->b", "bii->bi", "bii->b", "...j->...", "cba"]:
        g.Einsum(x, equation=equation)
    check(g)


def test_einsum_of_several_operands(g, check):
    for equation, a, b in [
        ("ij,jk", (4, 9), (9, 5)),
        ("i,j->ij", (7,), (5,)),
        ("bi,bi->b", (12, 9), (12, 9)),
        ("bhqd, bhkd -> bhqk", (2, 3, 4, 8), (2, 3, 5, 8)),
        ("bqc,bchw->bqhw", (1, 5, 6), (1, 6, 3, 4)),
        ("...ij,...jk->...ki", (2, 1, 4, 6), (1, 3, 6, 5)),
        ("ijk,jkl->l", (3, 4, 2), (4, 2, 9)),
    ]:
        g.Einsum(g.input(*a), g.input(*b), equation=equation)
        g.Einsum(g.input(*a), g.normal(*b), equation=equation)
    g.Einsum(g.input(4, 6), g.normal(6, 5), g.input(5, 7), equation="ij,jk,kl->il")
    check(g)
