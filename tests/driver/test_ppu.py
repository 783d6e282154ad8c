"""A config's `ppu` gives the same candidates as filtering the detector's full outputs."""

import json

import numpy as np
import pytest
from harness import TARGETS, Graph, Project, floats, report

CLASSES, ANCHORS, HEIGHT, WIDTH = 5, 3, 6, 8
RECORD = np.dtype(
    [
        ("box", "<f4", 4),
        ("place", "u1", 4),  # Row, column, anchor and layer.
        ("score", "<f4"),
        ("label", "<u4"),
        ("padding", "u1", 4),
    ]
)
# A score this close to the threshold may fall on either side.
MARGIN = 1e-3


def feature_maps(g):
    """Two scales with their sizes, the finer first."""
    x = g.input(1, 3, 2 * HEIGHT, 2 * WIDTH)
    fine = g.Relu(g.conv(x, 8, 3, 2, 2, strides=[2, 2]))
    coarse = g.Relu(g.conv(fine, 8, 8, 2, 2, strides=[2, 2]))
    return [(fine, HEIGHT, WIDTH), (coarse, HEIGHT // 2, WIDTH // 2)]


def head(g, x, channels, name):
    return g.Conv(x, 2 * g.weights(channels, 8, 1, 1), g.normal(channels) / 2 - 0.5, name=name)


def places(anchors):
    """The place of every cell, in the order of the records."""
    sizes = [(HEIGHT, WIDTH), (HEIGHT // 2, WIDTH // 2)]
    return [
        (*cell, layer) for layer, size in enumerate(sizes) for cell in np.ndindex(*size, anchors)
    ]


def with_anchors(g):
    """Each form gives its `ppu` section, and a function from its outputs to its cells."""
    for index, (x, height, width) in enumerate(feature_maps(g)):
        y = head(g, x, ANCHORS * (5 + CLASSES), f"head{index}")
        y = g.Reshape(y, [1, ANCHORS, 5 + CLASSES, height, width])
        g.Sigmoid(g.Transpose(y, perm=[0, 1, 3, 4, 2]))

    def cells(*outputs):
        rows = np.concatenate(
            [y[0].transpose(1, 2, 0, 3).reshape(-1, 5 + CLASSES) for y in outputs]
        )
        return places(ANCHORS), rows[:, :4], rows[:, 4:5] * rows[:, 5:]

    # The coarse one first, since the strides order the layers and the config does not.
    layers = {name: {"num_anchors": ANCHORS} for name in ["head1", "head0"]}
    return {"type": 0, "activation": "Sigmoid", "layer": layers}, cells


def yolox(g):
    layers, scales = [], []
    for index, (x, _, _) in enumerate(feature_maps(g)):
        names = {part: f"{part}{index}" for part in ["bbox", "obj_conf", "cls_conf"]}
        box, found, classes = (
            head(g, x, *part) for part in zip([4, 1, CLASSES], names.values(), strict=True)
        )
        joined = g.Concat(box, g.Sigmoid(found), g.Sigmoid(classes), axis=1)
        scales.append(g.Reshape(joined, [1, 5 + CLASSES, -1]))
        layers.append(names)
    g.Transpose(g.Concat(*scales, axis=2), perm=[0, 2, 1])

    def cells(y):
        return places(1), y[0, :, :4], y[0, :, 4:5] * y[0, :, 5:]

    return {"type": 1, "layer": layers}, cells


def yolov8(g):
    def joined(channels, name):
        scales = [head(g, x, channels, f"{name}{height}") for x, height, _ in maps]
        return g.Concat(*(g.Reshape(y, [1, channels, -1]) for y in scales), axis=2)

    maps, count = feature_maps(g), len(places(1))
    # These records have no grid, so each cell's box lies far from the others'.
    centres = floats([np.arange(count) % 8, np.arange(count) // 8, [1] * count, [1] * count])
    boxes = g.Mul(g.Add(g.Mul(g.Sigmoid(joined(4, "box")), 0.5), centres), 2.0, name="boxes")
    g.Concat(boxes, g.Sigmoid(joined(CLASSES, "class"), name="scores"), axis=1)

    def cells(y):
        return [(0, 0, 0, 0)] * count, y[0, :4].T, y[0, 4:].T

    return {"type": 1, "layer": [{"bbox": "boxes", "cls_conf": "scores"}]}, cells


class Detector(Project):
    def __init__(self, form, folder):
        g = Graph()
        self.ppu, self.cells = form(g)
        super().__init__(g, folder)

    def config(self, threshold, **changes):
        path = self.folder / "config.json"
        ppu = self.ppu | {"num_classes": CLASSES, "conf_thres": threshold} | changes
        path.write_text(json.dumps({"ppu": ppu}))
        return "-c", path

    def records(self):
        """Those of each sample."""
        samples = []
        for results in self.results(self.program):
            [(name, data)] = results.items()
            assert (name, data.dtype, data.shape[::2]) == ("BBOX", np.uint8, (1, 32))
            samples.append(np.frombuffer(data.tobytes(), RECORD))
        return samples


def cell_of(record, places, boxes):
    here = [index for index, place in enumerate(places) if place == tuple(record["place"])]
    assert here, f"no cell is at {record['place']}"
    return min(here, key=lambda index: np.abs(boxes[index] - record["box"]).max())


def assert_same_candidates(records, threshold, places, boxes, scores):
    cells, best = [cell_of(record, places, boxes) for record in records], scores.max(axis=1)
    assert cells == sorted(set(cells))
    sure, possible = (set(np.flatnonzero(best >= threshold + by)) for by in (MARGIN, -MARGIN))
    assert sure <= set(cells) <= possible
    assert 0 < len(cells) < len(places)
    np.testing.assert_allclose(records["box"], boxes[cells], atol=np.ptp(boxes) / 100)
    np.testing.assert_allclose(records["score"], best[cells], atol=MARGIN)
    # Not the labels themselves, since two classes may tie.
    np.testing.assert_allclose(scores[cells, records["label"]], best[cells], atol=MARGIN)
    assert not records["padding"].any()


FORMS = [(with_anchors, 0.3), (yolox, 0.3), (yolov8, 0.8)]


@pytest.mark.parametrize("form, threshold", FORMS)
def test_the_same_candidates_as_the_full_outputs(form, threshold, tmp_path):
    detector = Detector(form, tmp_path)
    # Otherwise the two programs would get different scales.
    detector.compile("--bare_calibration")
    full = [detector.cells(*results.values()) for results in detector.results(detector.program)]
    for target in TARGETS:
        flags = *detector.config(threshold), "--target", target, "--bare_calibration"
        assert detector.compile(*flags)["host_ops"] == 0
        assert report(*detector.validating())["bit_exact"]
        for records, cells in zip(detector.records(), full, strict=True):
            assert_same_candidates(records, threshold, *cells)


@pytest.mark.parametrize("form, count", [(with_anchors, 180), (yolox, 60), (yolov8, 60)])
def test_the_same_cycles_whether_all_pass_or_none(form, count, tmp_path):
    detector = Detector(form, tmp_path)
    cycles, counts = set(), []
    for threshold in [0.0, 0.3, 1.0]:
        cycles.add(detector.compile(*detector.config(threshold))["cycles"])
        counts.append(len(detector.records()[0]))
    assert len(cycles) == 1
    assert (counts[0], counts[-1]) == (count, 0)


def test_a_section_that_does_not_fit_the_model(tmp_path):
    detector = Detector(with_anchors, tmp_path)
    missing = {"no_such_head": {"num_anchors": ANCHORS}}
    detector.assert_refused("no_such_head", flags=detector.config(0.3, layer=missing))
    detector.assert_refused("head", flags=detector.config(0.3, num_classes=CLASSES + 1))
