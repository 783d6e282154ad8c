import itertools
import json
import os
import signal
import subprocess
import sys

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


GREY, BATCH = {"convertColor": {"form": "BGR2GRAY"}}, {"expandDim": {"axis": 0}}


@pytest.mark.parametrize(
    ("steps", "channels"),
    [
        ([GREY, STEPS[1], {"normalize": {"mean": [4], "std": [2]}}, BATCH, BATCH], [36]),
        ([GREY, STEPS[1], STEPS[3], BATCH], [76]),
        ([STEPS[1], {"div": {"x": [1, 2, 3]}}, STEPS[3]], [0, 0, 85]),
        (
            [STEPS[1], {"div": {"x": 5}}, STEPS[0], BATCH, {"transpose": {"axis": [0, 3, 1, 2]}}],
            [51, 0, 0],
        ),
    ],
)
def test_chains_as_real_configs_have_them(steps, channels, g, tmp_path):
    g.Mul(g.input(1, len(channels), 4, 4), 1.0)
    project = Project(g, tmp_path)
    project.pictures, config = tmp_path, tmp_path / "config.json"
    Image.new("RGB", (8, 6), "red").save(tmp_path / "a.png")
    config.write_text(json.dumps({"default_loader": {"preprocessings": steps}}))
    run(*project.compiling("-c", config, "--calibration_data", tmp_path / "a.png"))
    np.testing.assert_allclose(pixels(project, "a.png").reshape(16, -1), [channels] * 16, atol=0.5)


@pytest.mark.parametrize("interpolation", ["BILINEAR", "BICUBIC", "LANCZOS"])
@pytest.mark.parametrize("size", [(23, 17), (90, 75)])
def test_resizing_gives_pillows_bytes(interpolation, size, g, tmp_path):
    g.Mul(g.input(1, 48, 64, 3), 1.0)
    project = Project(g, tmp_path)
    picture, config = tmp_path / "a.png", tmp_path / "config.json"
    image = Image.fromarray(g.random.integers(0, 256, (*size, 3), np.uint8))
    image.save(picture)
    step = {"resize_tv": {"size": [48, 64], "align_side": "both", "interpolation": interpolation}}
    config.write_text(json.dumps({"default_loader": {"preprocessings": [step]}}))
    # With this range, each grey level has a code of its own.
    np.save(tmp_path / "range.npy", np.arange(48 * 64 * 3).reshape(48, 64, 3) % 256)
    flags = "--calibration_data", tmp_path / "range.npy", "--calibration_method", "minmax"
    run(*project.compiling("-c", config, *flags))
    [[got]] = project.simulate(picture).values()
    expected = np.asarray(image.resize((64, 48), Image.Resampling[interpolation]))
    np.testing.assert_array_equal(got.round(), expected[..., ::-1])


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


def test_memory_does_not_grow_with_the_samples(g, tmp_path):
    x = g.input(1, 3, 224, 224)
    for inputs, outputs in itertools.pairwise([3, 8, 16, 32, 64, 128]):
        x = g.Relu(g.conv(x, outputs, inputs, 3, 3, strides=[2, 2]))
    g.GlobalAveragePool(x)
    project = Project(g, tmp_path)
    pictures, config = tmp_path / "pictures", tmp_path / "config.json"
    pictures.mkdir()
    for index in range(300):
        noise = g.random.integers(0, 256, (256, g.random.integers(256, 400), 3), np.uint8)
        Image.fromarray(noise).save(pictures / f"{index}.jpg", quality=20)
    crop = [
        {"resize": {"mode": "torchvision", "size": 256}},
        {"centercrop": {"width": 224, "height": 224}},
    ]
    steps = [*crop, STEPS[0], {"div": {"x": 255}}, *STEPS[2:]]
    loader = {"dataset_path": str(pictures), "preprocessings": steps}
    config.write_text(json.dumps({"default_loader": loader}))

    def peak(samples):
        flags = "-c", config, "--calibration_num", str(samples), "--threads", "2"
        # A child starts with its parent's peak, so a small process is put between.
        script = "import os, sys; print(os.wait4(os.spawnv(1, sys.argv[1], sys.argv[1:]), 0)[2][2])"
        command = [sys.executable, "-S", "-c", script, DX_COM, *project.compiling(*flags)]
        *summary, kilobytes = subprocess.check_output(command, text=True).splitlines()
        assert f"on {samples} samples" in summary[1]
        return int(kilobytes)

    assert peak(300) < 1.1 * peak(30)


def test_an_image_reaches_the_npu_as_its_exact_pixels(project):
    config = json.loads(project.config.read_text())
    mean, std = np.array([123.675, 116.28, 103.53]), np.array([58.4, 57.1, 57.4])
    config["default_loader"]["preprocessings"][2] = {"normalize": {"mean": [*mean], "std": [*std]}}
    project.config.write_text(json.dumps(config))
    image = np.random.default_rng(0).integers(0, 256, (4, 4, 3), np.uint8)
    Image.fromarray(image).save(project.pictures / "a.png")
    run(*project.compiling("-c", project.config))
    [port] = report("inspect", project.program)["inputs"]
    assert port["storage"] == "u8" and port["channels_last"]
    assert port["zero_point"] == [124, 116, 104]
    np.testing.assert_allclose(port["scale"], 1 / std, rtol=1e-6)
    # A hundredth of a grey level, which only the output's 16 bits take away.
    np.testing.assert_allclose(pixels(project, "a.png") * std + mean, image, atol=0.01)
