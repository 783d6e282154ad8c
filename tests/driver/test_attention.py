"""A mask's huge values must not set the scale of the scores, nor vanish in calibration."""

import numpy as np
import pytest
from harness import SAMPLES, Graph, Project, floats
from onnx import TensorProto

TOKENS = 12
LOWEST = float(np.finfo(np.float32).min)


def padding(*lengths):
    """True for the real tokens of each sample."""
    return (np.arange(TOKENS) < np.array(lengths)[:, None]).reshape(-1, 1, 1, 1, TOKENS)


def added(g, scores, keep):
    return g.Add(scores, g.feed(floats(np.where(keep, 0, -np.inf))))


def from_integers(g, scores, keep):
    mask = g.Cast(g.feed(keep.astype(np.int64)), to=TensorProto.FLOAT)
    return g.Add(scores, g.Mul(g.Sub(1.0, mask), LOWEST))


def selected(g, scores, keep):
    return g.Where(g.feed(keep), scores, -np.inf)


def selected_then_added(g, scores, keep):
    return g.Add(scores, g.Where(g.feed(~keep), LOWEST, 0.0))


def subtracted(g, scores, keep):
    return g.Sub(scores, g.Mul(g.Sub(1.0, g.feed(floats(keep))), 1e9))


def added_and_clamped(g, scores, keep):
    return g.Max(selected_then_added(g, scores, keep), LOWEST)


MASKS = [added, from_integers, selected, selected_then_added, subtracted, added_and_clamped]


def masked_softmax(g, mask, keep):
    scores = g.MatMul(g.input(1, 2, TOKENS, 8), g.input(1, 2, 8, TOKENS))
    return g.Softmax(mask(g, g.Div(scores, 8**0.5), keep))


@pytest.mark.parametrize("mask", MASKS)
def test_a_mask_at_run_time(mask, g, check):
    masked_softmax(g, mask, padding(12, 7, 3, 9))
    check(g, floor=27)


@pytest.mark.parametrize("mask", MASKS)
def test_a_mask_that_calibration_never_saw_active(mask, tmp_path):
    def project(name, keep):
        g = Graph()
        masked_softmax(g, mask, keep)
        return Project(g, tmp_path / name)

    full, padded = (
        project("full", padding(*[TOKENS] * SAMPLES)),
        project("padded", padding(*[7] * SAMPLES)),
    )
    assert full.compile("--calibration_method", "minmax")["host_ops"] == 0
    for _, actual, expected in padded.compare(full.program):
        np.testing.assert_allclose(actual, expected, atol=0.04)
        np.testing.assert_allclose(actual[..., 7:], 0, atol=1e-3)


def test_one_mask_for_several_layers(g, check):
    mask = g.Cast(g.feed(padding(12, 7, 3, 9).astype(np.int64)), to=TensorProto.FLOAT)
    bias, x = g.Mul(g.Sub(1.0, mask), LOWEST), g.input(1, 1, TOKENS, 8)
    for _ in range(2):
        scores = g.MatMul(g.MatMul(x, g.weights(8, 8) / 4), g.Transpose(x, perm=[0, 1, 3, 2]))
        x = g.MatMul(g.Softmax(g.Add(scores, bias)), x)
    check(g, floor=27)


def test_the_guard_against_nan_that_pytorch_exports(check):
    g = Graph(opset=20)
    shares = masked_softmax(g, from_integers, padding(12, 7, 3, 9))
    g.MatMul(g.Where(g.IsNaN(shares), 0.0, shares), g.input(1, 2, TOKENS, 8))
    check(g, floor=27)


def test_the_attention_op(check):
    g = Graph(opset=23)
    q, k, v = (g.input(1, 4, TOKENS, 8) for _ in range(3))
    keep = np.repeat(padding(12, 7, 3, 9), TOKENS, axis=3)
    g.Attention(q, k, v)
    g.Attention(q, k, v, is_causal=1, scale=0.2)
    g.Attention(q, k, v, softcap=2.0)
    g.Attention(q, k, v, g.feed(keep))
    g.Attention(q, k, v, g.normal(TOKENS, TOKENS))
    g.Attention(q, g.input(1, 2, 5, 8), g.input(1, 2, 5, 6))
    g.Attention(*(g.input(2, 5, 16) for _ in range(3)), q_num_heads=2, kv_num_heads=2)
    check(g, floor=27)


def test_rotary_embedding(check):
    g = Graph(opset=23)
    x, positions = g.input(2, 3, 5, 8), g.integers(2, 5, high=20)
    angles = 3 * g.normal(20, 4)
    for interleaved in [0, 1]:
        g.RotaryEmbedding(x, np.cos(angles), np.sin(angles), positions, interleaved=interleaved)
    half = angles[:, :2]
    g.RotaryEmbedding(x, np.cos(half), np.sin(half), positions, rotary_embedding_dim=4)
    check(g)


def test_a_mask_before_a_maximum_or_a_sigmoid(g, check):
    x, keep = g.input(1, 2, 4, TOKENS), g.feed(padding(12, 7, 3, 9))
    g.ReduceMax(g.Where(keep, x, -1e9), [3])
    g.Sigmoid(g.Where(keep, x, -np.inf))
    check(g, floor=50)


def test_a_mask_that_would_hide_the_other_values_is_refused(g, tmp_path):
    g.Where(g.feed(padding(12, 7, 3, 9)), g.input(1, 2, 4, TOKENS), -1e9, name="masking")
    Project(g, tmp_path).assert_refused("'masking'", "1.npz", "mask")


def test_softmaxes_and_their_logarithms_spelt_out(g, check):
    x = g.input(8, 20, scale=4)
    terms = g.Exp(x)
    g.Div(terms, g.ReduceSum(terms, [1]))
    g.Log(g.Softmax(x))
    g.Log(g.Add(g.Softmax(x), 1e-8))
    g.Log(g.Add(g.Exp(x), 1.0))
    check(g, floor=50)
