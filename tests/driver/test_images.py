import json
import os
import signal
import subprocess

import numpy as np
import pytest
from harness import DX_COM, Project, report, run
from PIL import Image

STEPS = [
    {"convertColor": {"form": "BGR2RGB"}},
    {"resize": {"width": 4, "height": 4}},
    {"normalize": {"mean": [10, 20, 30], "std": [255, 255, 255]}},
    {"transpose": {"axis": [2, 0, 1]}},
    {"expandDim": {"axis": 0}},
]


@pytest.fixture
def project(g, tmp_path):
    """A model that gives its input back, with a config for the images in `pictures`."""
    g.Conv(g.input(1, 3, 4, 4), np.eye(3, dtype=np.float32).reshape(3, 3, 1, 1))
    project = Project(g, tmp_path)
    project.pictures, project.config = tmp_path / "pictures", tmp_path / "config.json"
    project.pictures.mkdir()
    loader = {
        "dataset_path": str(project.pictures),
        "file_extensions": ["png", "jpg"],
        "preprocessings": STEPS,
    }
    config = {"calibration_method": "minmax", "default_loader": loader}
    project.config.write_text(json.dumps(config))
    return project


def pixels(project, name):
    [result] = project.simulate(project.pictures / name).values()
    return result[0].transpose(1, 2, 0)


def normalized(*colour):
    return np.broadcast_to((np.array(colour) - [10, 20, 30]) / 255, (4, 4, 3))


def test_each_step_runs_once_in_calibration_and_in_simulation(project):
    Image.new("RGB", (8, 6), (255, 128, 0)).save(project.pictures / "a.png")
    run(*project.compiling("-c", project.config))
    project.config.unlink()
    np.testing.assert_allclose(pixels(project, "a.png"), normalized(255, 128, 0), atol=0.005)


def test_an_untidy_folder(project):
    folder = project.pictures
    Image.new("L", (5, 5), 255).save(folder / "grey.png")
    Image.new("RGBA", (5, 5), (0, 100, 200, 255)).save(folder / "alpha.png")
    Image.new("RGB", (5, 5), (255, 0, 0)).convert("P").save(folder / "palette.png")
    Image.fromarray(np.full((5, 5), 100 * 257, np.uint16)).save(folder / "deep.png")
    # Black on the left and white on the right, with a tag that turns the left to the top.
    halves = Image.fromarray(np.repeat(np.uint8([[0, 255]] * 8), 8, axis=1))
    exif = Image.Exif()
    exif[0x0112] = 6
    halves.save(folder / "A.JPG", exif=exif)
    for name in [".DS_Store", "._a.jpg", "notes.txt"]:
        (folder / name).write_text("not an image")

    assert report(*project.compiling("-c", project.config))["samples"] == 5
    for name, expected in {
        "grey.png": normalized(255, 255, 255),
        "alpha.png": normalized(0, 100, 200),
        "palette.png": normalized(255, 0, 0),
        "deep.png": normalized(100, 100, 100),
        "A.JPG": np.concatenate([normalized(0, 0, 0)[:2], normalized(255, 255, 255)[:2]]),
    }.items():
        np.testing.assert_allclose(pixels(project, name), expected, atol=0.01, err_msg=name)


def test_half_a_jpeg_is_named(project):
    path = project.pictures / "half.jpg"
    Image.fromarray(project.graph.random.integers(0, 256, (64, 64, 3), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "half.jpg" in run(*project.compiling("-c", project.config), status=1).stderr
    assert not project.out.exists()


def test_a_misspelt_argument_is_refused(project):
    project.config.write_text(
        project.config.read_text().replace('"width"', '"mod": "pad", "width"')
    )
    assert (
        "unknown argument 'mod'" in run(*project.compiling("-c", project.config), status=1).stderr
    )


def test_an_interrupted_simulation_leaves_no_file(project):
    picture = project.pictures / "a.png"
    Image.new("RGB", (8, 6)).save(picture)
    run(*project.compiling("-c", project.config))
    # The second picture is a pipe, which holds the command after its first result.
    os.mkfifo(project.pictures / "b.png")
    results = project.folder / "results"
    command = [DX_COM, "simulate", project.program, "--input", project.pictures, "-o", results]
    process = subprocess.Popen([*command, "--threads", "1"])
    with open(project.pictures / "b.png", "wb") as pipe:
        assert len(list(results.iterdir())) == 1
        process.terminate()
        pipe.write(picture.read_bytes())
    assert process.wait() == -signal.SIGTERM
    assert list(results.iterdir()) == []
