from itertools import product

import numpy as np
import pytest
from harness import Graph, Project, floats

MAPPINGS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]


def resize(g, x, sizes, mapping="half_pixel", **attributes):
    return g.Resize(x, None, None, sizes, coordinate_transformation_mode=mapping, **attributes)


def test_each_mapping_places_its_points_differently(g, tmp_path):
    x = g.input(1, 1, 1, 2)
    g.samples[x][:] = [0, 12]
    rows = {
        "half_pixel": [0, 3, 9, 12],
        "align_corners": [0, 4, 8, 12],
        "asymmetric": [0, 6, 12, 12],
    }
    names = {mapping: resize(g, x, [1, 1, 1, 4], mapping, mode="linear") for mapping in rows}
    project = Project(g, tmp_path)
    project.check()
    results = project.simulate(project.samples / "0.npz")
    for mapping, row in rows.items():
        np.testing.assert_allclose(results[names[mapping]].ravel(), row, atol=0.1, err_msg=mapping)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_interpolation_up_and_down(mode, g, check):
    x = g.input(1, 3, 9, 7)
    for mapping, size in product(MAPPINGS, [(18, 14), (13, 4), (4, 7)]):
        resize(g, x, [1, 3, *size], mapping, mode=mode)
    check(g)


def test_each_rounding_of_nearest(g, check):
    # Ratios that floats hold exactly, so that a tie is a tie for everyone.
    x = g.input(1, 2, 8, 6)
    for rounding in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]:
        for mapping, size in product(["half_pixel", "asymmetric"], [(16, 24), (4, 3), (32, 8)]):
            resize(g, x, [1, 2, *size], mapping, nearest_mode=rounding)
        resize(g, x, [1, 2, 15, 21], "align_corners", nearest_mode=rounding)
    check(g)


def test_options(g, check):
    x = g.input(1, 2, 12, 10)
    resize(g, x, [1, 2, 17, 15], mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1)
    resize(g, x, [1, 2, 1, 5], "pytorch_half_pixel", mode="linear")
    for mode in ["linear", "cubic"]:
        resize(g, x, [1, 2, 5, 4], mode=mode, antialias=1)
    for policy in ["not_larger", "not_smaller"]:
        resize(g, x, [6, 20], mode="linear", axes=[2, 3], keep_aspect_ratio_policy=policy)
    g.Resize(x, None, floats([1, 1, 1.7, 0.65]), mode="linear")
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 1.5}
    region = floats([0, 0, 0.25, 0.4, 1, 1, 0.75, 1.3])
    g.Resize(x, region, None, [1, 2, 5, 6], mode="linear", **crop)
    check(g)


def test_other_ranks(g, check):
    for mode in ["nearest", "linear"]:
        resize(g, g.input(5, 6), [10, 3], mode=mode)
        resize(g, g.input(1, 3, 11), [1, 3, 22], mode=mode)
        resize(g, g.input(1, 2, 3, 4, 5), [1, 2, 6, 8, 10], mode=mode)
    check(g)


def test_a_decoder_larger_than_sram(g, check):
    fine = g.conv(g.input(1, 3, 54, 70), 16, 3, 1, 1)
    coarse = g.conv(fine, 16, 16, 2, 2, strides=[2, 2])
    ups = [g.Resize(coarse, None, floats([1, 1, 2, 2]), mode=m) for m in ["nearest", "linear"]]
    g.conv(g.Concat(fine, *ups, axis=1), 4, 48, 3, 3)
    check(g)


@pytest.mark.parametrize("opset", [7, 9, 10])
def test_the_forms_of_old_opsets(opset, check):
    g = Graph(opset)
    x, scales = g.input(1, 2, 5, 4), [1.0, 1.0, 2.0, 3.0]
    for mode in ["nearest", "linear"]:
        if opset == 7:
            g.Upsample(x, scales=scales, mode=mode)
        else:
            (g.Upsample if opset == 9 else g.Resize)(x, floats(scales), mode=mode)
    check(g)
