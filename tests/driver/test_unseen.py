"""A program meets inputs that are unlike its calibration samples."""

import numpy as np
import pytest
from harness import SAMPLES, Graph, Project, sqnr


def decibels_in_use(folder, build, calibrated, used):
    """`build(g, setting)` makes one model for both settings, with other samples."""

    def project(name, setting):
        g = Graph()
        build(g, setting)
        return Project(g, folder / name)

    program, use = project("calibrated", calibrated), project("used", used)
    program.compile()
    return min(sqnr(actual, expected) for _, actual, expected in use.compare(program.program))


def test_a_softmax_that_is_surer_than_ever(tmp_path):
    def build(g, lead):
        logits = g.input(1, 100)
        g.samples[logits][:] = 0
        g.samples[logits][..., 3:] = -lead
        g.samples[logits][0, 0, 99] = -8
        g.Softmax(logits)

    assert decibels_in_use(tmp_path, build, 0, 6) > 50


@pytest.mark.parametrize("norm", ["InstanceNormalization", "LayerNormalization"])
def test_a_norm_of_a_flatter_image(norm, tmp_path):
    def build(g, contrast):
        getattr(g, norm)(g.input(1, 16, 16, scale=contrast), g.normal(16), g.normal(16))

    assert decibels_in_use(tmp_path, build, 1, 0.03) > 40


def test_a_choice_that_no_sample_took(tmp_path):
    def build(g, flag):
        g.Where(g.feed(np.full((SAMPLES, 1), flag)), 50.0, g.input(4, 8))

    assert decibels_in_use(tmp_path, build, False, True) > 50
