"""Scales that follow a shuffle."""

import numpy as np
import onnxruntime
import pytest
from harness import SAMPLES, floats, sqnr
from test_layers import assert_all_paired_rightly, layers_of
from test_precision import decibels
from test_tables import Tabled


def pixels(g):
    return g.Cast(g.integers(1, 3, 64, 64, high=256, dtype=np.uint8), to=1)


def exported_decibels(project):
    session = onnxruntime.InferenceSession(project.out / "m.qdq.onnx")
    actual = [session.run(None, project.graph.sample(i))[0] for i in range(SAMPLES)]
    [name] = project.graph.output_names()
    return sqnr(np.array(actual), np.array([it[name] for it in project.expected]))


def test_scales_follow_a_shuffle(g, tmp_path):
    gains = floats(np.logspace(-2, 1, 12))
    x = g.Conv(pixels(g), g.weights(12, 3, 1, 1) * gains[:, None, None, None])
    x = g.Transpose(g.Reshape(x, [1, 3, 4, 64, 64]), perm=[0, 2, 1, 3, 4])
    shuffled = gains.reshape(3, 4).T.reshape(12, 1, 1)
    g.Conv(g.Reshape(x, [1, 12, 64, 64]), g.weights(4, 12, 1, 1) / shuffled)
    project = Tabled(g, tmp_path)
    project.check(flags=["--precision", "int8"])
    summary = project.compile("--precision", "int8", "--export_qdq")
    assert exported_decibels(project) == pytest.approx(decibels(summary), abs=1)
    assert_all_paired_rightly(layers_of(project))
