import json

import numpy as np
import pytest
from harness import Project, run
from PIL import Image

RGB = np.array([250, 120, 10])


def identity(g, folder, *shape):
    """A model that gives its input back, and the command that compiles it on one wide picture."""
    g.Mul(g.input(*shape, name="x"), 1.0)
    project = Project(g, folder)
    project.picture = folder / "a.png"
    Image.new("RGB", (32, 8), tuple(RGB)).save(project.picture)
    project.command = project.compiling("--calibration_data", project.picture)
    return project


@pytest.mark.parametrize("channels_first", [True, False])
@pytest.mark.parametrize(
    ("preset", "rows", "colour", "padding"),
    [
        ("imagenet", slice(0, 8), (RGB / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], 0),
        ("yolo", slice(2, 6), RGB / 255, 114 / 255),
        ("yolox", slice(0, 4), RGB[::-1], 114),
    ],
)
def test_a_preset_and_its_config(preset, rows, colour, padding, channels_first, g, tmp_path):
    project = identity(g, tmp_path, *((1, 3, 8, 16) if channels_first else (1, 8, 16, 3)))
    run(*project.command, "--preprocess", preset)
    [[got]] = project.simulate(project.picture).values()
    expected = np.full((8, 16, 3), float(padding))
    expected[rows] = colour
    got = got.transpose(1, 2, 0) if channels_first else got
    np.testing.assert_allclose(got, expected, atol=0.01 * expected.max())

    program = project.program.read_bytes()
    assert run(*project.compiling("-c", project.out / f"m.{preset}.json")).stderr == ""
    assert project.program.read_bytes() == program


def test_a_preset_follows_input_shape(g, tmp_path):
    project = identity(g, tmp_path, 1, 3, 8, 8)
    g.shapes["x"] = ("n", 3, "h", "w")
    project.model.write_bytes(g.model().SerializeToString())
    run(*project.command, "--preprocess", "imagenet", "--input_shape", "x=1x3x224x224")
    config = json.loads((project.out / "m.imagenet.json").read_text())
    assert config["inputs"] == {"x": [1, 3, 224, 224]}
    assert config["default_loader"]["preprocessings"][0]["resize"]["size"] == [256, 256]


def test_an_edited_config_is_kept(g, tmp_path):
    project = identity(g, tmp_path, 1, 3, 8, 8)
    for _ in range(2):
        assert "differs" not in run(*project.command, "--preprocess", "yolo").stderr
    path = project.out / "m.yolo.json"
    edited = path.read_text().replace("114", "0")
    path.write_text(edited)
    assert "neither used nor overwritten" in run(*project.command, "--preprocess", "yolo").stderr
    assert path.read_text() == edited


def test_images_with_no_steps_are_refused(g, tmp_path):
    project = identity(g, tmp_path, 1, 8, 32, 3)
    assert "--preprocess imagenet, yolo or yolox" in run(*project.command, status=1).stderr
    assert "imagenet, yolo or yolox" in run(*project.command, "--preprocess", "x", status=2).stderr


def test_a_model_that_takes_no_colour_image(g, tmp_path):
    project = identity(g, tmp_path, 1, 1, 8, 8)
    assert "is 1x1x8x8" in run(*project.command, "--preprocess", "yolo", status=1).stderr
