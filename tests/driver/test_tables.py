"""`calibrate`, its table and its statistics."""

import re
import shutil

import numpy as np
import onnx
import pytest
from harness import ROOT, Project, floats, report, run
from PIL import Image


class Tabled(Project):
    def __init__(self, graph, folder):
        super().__init__(graph, folder)
        self.table = folder / "m.table"

    def calibrate(self, *flags):
        return report(
            "calibrate",
            "-m",
            self.model,
            "-o",
            self.table,
            "--calibration_data",
            self.samples,
            *flags,
        )

    def from_table(self, *flags, status=0):
        return run(*self.compiling("--calibration_table", self.table, *flags), status=status)

    def edit(self, pattern, replacement):
        text, count = re.subn(pattern, replacement, self.table.read_text())
        assert count > 0
        self.table.write_text(text)

    def files(self):
        return self.program.read_bytes(), self.module.read_bytes()


@pytest.fixture
def net(g, tmp_path):
    x = g.conv(g.input(1, 3, 12, 12, name="image"), 8, 3, 3, 3, name="first")
    x = g.conv(g.Relu(x, name="relu"), 8, 8, 3, 3, name="second")
    logits = g.Add(g.Reshape(x, [1, 8, 64]), floats([0] * 60 + [-np.inf] * 4))
    g.Concat(g.Softmax(logits), g.Mul(g.Sigmoid(g.Reshape(x, [1, 8, 64])), 640.0), axis=1)
    return Tabled(g, tmp_path)


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--opt_level 0",
        "--precision int8",
        "--precision int16",
        "--bare_calibration",
        "--qdq_profile int8",
        "--target tiny",
    ],
)
def test_the_same_bytes_without_the_samples(flags, net):
    net.compile(*flags.split())
    expected = net.files()
    net.calibrate(*flags.split())
    shutil.rmtree(net.samples)
    net.from_table(*(flags.split() if "target" in flags else []))
    assert net.files() == expected


def test_the_same_bytes_for_images(net):
    photos = net.folder / "photos"
    photos.mkdir()
    for index in range(3):
        Image.fromarray(net.graph.random.integers(0, 256, (12, 12, 3), np.uint8)).save(
            photos / f"{index}.png"
        )
    flags = "--preprocess", "imagenet", "--calibration_data", photos
    run(*net.compiling(*flags))
    expected = net.files()
    run("calibrate", "-m", net.model, "-o", net.table, *flags)
    shutil.rmtree(photos)
    net.from_table("--preprocess", "imagenet")
    assert net.files() == expected
    for other in [[], ["--preprocess", "yolo"]]:
        assert "made with other preprocessing" in net.from_table(*other, status=1).stderr


def test_edited_bits_and_ranges_are_used(net):
    net.calibrate("--precision", "int8")
    net.edit(r'("image" bits: 8) low: \S+ high: \S+', r"\1 low: -5.1 high: 20.4")
    net.edit(r'("(relu|second)" bits:) 8', r"\1 16")
    net.from_table()
    summary = report("inspect", net.program)
    [port] = summary["inputs"]
    assert (port["scale"], port["zero_point"]) == ([pytest.approx(0.1)], [51])
    first, second = 100 * 8 * 27, 64 * 8 * 72
    assert summary["int16_mac_share"] == pytest.approx(second / (first + second))
    net.assert_matches(20)


def test_a_table_as_an_editor_saves_it(net):
    net.calibrate()
    net.from_table()
    expected = net.files()
    net.table.write_bytes(b"\xef\xbb\xbf" + net.table.read_bytes().replace(b"\n", b" \r\n\r\n"))
    net.from_table()
    assert net.files() == expected


@pytest.mark.parametrize(
    "pattern, replacement, text",
    [
        (r'("relu" bits:) \d+', r"\1 4", "'relu' cannot have 4 bits"),
        ('"relu"', '"rellu"', "did you mean 'relu'?"),
        (r'(tensor \{ name: "relu".*\n)', r"\1\1", "'relu' is listed twice"),
        (r'("relu" bits: \d+ low:) \S+', r"\1 1e9", "cannot range from"),
        (r'("relu" bits: \d+ low:) \S+', r"\1 0,5", "line "),
        ("format_version: 1", "format_version: 2", "later version"),
        ('statistics_hash: "', 'statistics_hash: "0', "does not belong to the table"),
    ],
)
def test_a_wrong_edit_is_named(pattern, replacement, text, net):
    net.calibrate()
    net.edit(pattern, replacement)
    assert text in net.from_table(status=1).stderr
    assert not net.out.exists()


def test_a_retrained_model_takes_only_the_precisions(net):
    net.calibrate("--precision", "int16")
    model = onnx.load(net.model)
    weights = model.graph.initializer[0]
    weights.CopyFrom(
        onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weights) * 1.01, weights.name)
    )
    onnx.save(model, net.model)
    message = net.from_table(status=1).stderr
    assert "was made for other weights" in message and "--precisions_from" in message
    net.table.with_suffix(".table.stats").unlink()
    assert net.compile("--precisions_from", net.table)["int16_mac_share"] == 1
    net.assert_matches(45)


def test_flags_that_contradict_a_table_are_refused(net):
    net.calibrate()
    assert "another --precision" in net.from_table("--precision", "int8", status=1).stderr
    assert "--bare_calibration has no effect" in net.from_table("--bare_calibration").stderr


def test_calibrate_loses_no_file(net):
    model = net.model.read_bytes()
    for path, text in [(net.model, "would be overwritten"), (net.samples, "is a folder")]:
        flags = "-m", net.model, "-o", path, "--calibration_data", net.samples
        assert text in run("calibrate", *flags, status=1).stderr
    assert net.model.read_bytes() == model
    net.calibrate()
    net.edit("bits: 8", "bits: 16")
    edited = net.table.read_text()
    net.calibrate()
    assert net.table.with_suffix(".table.bak").read_text() == edited


def test_a_stored_table_of_version_1_opens(tmp_path):
    example = ROOT / "examples/fashion"
    model = "-m", example / "fashion.onnx"
    run(
        "compile",
        *model,
        "-o",
        tmp_path,
        "--calibration_table",
        ROOT / "tests/driver/data/fashion.table",
    )
    result = report("validate", tmp_path / "fashion.npu", *model, "--input", example / "test.npy")
    assert result["outputs"][0]["sqnr_db"] > 30
