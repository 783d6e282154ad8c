"""`validate --layers` finds where the error arises."""

import json

import numpy as np
import pytest
from harness import Project, floats, report, run, sqnr
from PIL import Image
from test_attention import MASKS, masked_softmax, padding
from test_fallback import conv, warp
from test_ppu import FORMS, Detector


def layers_of(project, *flags):
    return {it["name"]: it for it in report(*project.validating("--layers", *flags))["layers"]}


def assert_all_paired_rightly(layers, floor=25):
    """A tensor that is compared with another's values has an SQNR near zero."""
    for key in ["own_sqnr_db", "accumulated_sqnr_db"]:
        assert {name: it[key] for name, it in layers.items() if it[key] < floor} == {}


@pytest.fixture
def chain(g, tmp_path):
    x = g.input(1, 4, 8, 8, name="x")
    for name in ["first", "second", "third"]:
        x = g.Relu(g.conv(x, 4, 4, 3, 3, pads=[1] * 4, name=f"{name}_conv"), name=name)
    project = Project(g, tmp_path)
    project.compile("--calibration_method", "minmax")
    return project


def test_the_figures_of_the_input_and_the_output(chain):
    result = report(*chain.validating("--layers"))
    layers = {it["name"]: it for it in result["layers"]}
    assert set(layers) == {"x", "first", "second", "third"}
    assert layers["second"]["nodes"] == ["second_conv", "second"]
    own = [it["own_sqnr_db"] for it in layers.values()]
    assert own == sorted(own)
    assert layers["x"]["own_sqnr_db"] == layers["x"]["accumulated_sqnr_db"]
    last = layers["third"]
    assert last["accumulated_sqnr_db"] == pytest.approx(result["outputs"][0]["sqnr_db"], abs=0.01)
    assert last["own_sqnr_db"] > last["accumulated_sqnr_db"] + 1


def test_clipping_is_blamed_on_the_layer_that_clips(chain):
    x = 5 * chain.graph.samples["x"]
    for index, sample in enumerate(x):
        np.savez(chain.samples / f"{index}.npz", x=sample)
    [port] = report("inspect", chain.program)["inputs"]
    scale, zero = (np.reshape(port[key], (-1, 1, 1)) for key in ["scale", "zero_point"])
    limits = np.iinfo(port["storage"].replace("i", "int").replace("u", "uint"))
    codes = np.round(x / scale) + zero
    held = codes.clip(limits.min, limits.max)

    worst = next(iter(layers_of(chain).values()))
    assert worst["name"] == "x"
    assert worst["clipped_share"] == pytest.approx(np.mean(codes != held), abs=1e-3)
    assert worst["own_sqnr_db"] == pytest.approx(sqnr((held - zero) * scale, x), abs=0.01)


def test_the_table_shows_the_worst_first(chain):
    table = run(*chain.validating("--layers")).stdout.split("Own dB")[1].splitlines()[1:]
    assert [row.split()[4] for row in table] == list(layers_of(chain))


def test_threads_change_nothing(chain):
    assert layers_of(chain, "--threads", 1) == layers_of(chain, "--threads", 3)


def test_a_model_that_was_cut_at_its_end(chain):
    chain.compile("--compile_output_nodes", "second")
    layers = layers_of(chain)
    assert set(layers) == {"x", "first", "second"}
    assert_all_paired_rightly(layers)


def test_a_model_that_was_cut_at_its_start(chain):
    chain.compile("--compile_input_nodes", "first_conv", "--compile_output_nodes", "first")
    for index, results in enumerate(chain.results(chain.program)):
        np.savez(chain.samples / f"{index}.npz", **results)
    chain.compile("--compile_input_nodes", "second_conv")
    layers = layers_of(chain)
    assert set(layers) == {"first:0", "second", "third"}
    assert_all_paired_rightly(layers)


@pytest.mark.parametrize("flags", [[], ["--aggressive_partitioning"]])
def test_host_ops(flags, g, tmp_path):
    conv(g, warp(g, g.Tanh(warp(g, conv(g, g.input(1, 4, 8, 8))), name="tanh")))
    project = Project(g, tmp_path)
    project.compile(*flags)
    layers = layers_of(project)
    assert len(layers) == (6 if flags else 4)
    assert_all_paired_rightly(layers)


@pytest.mark.parametrize("mask", MASKS)
def test_masked_values_are_neither_errors_nor_clipped(mask, g, tmp_path):
    masked_softmax(g, mask, padding(12, 7, 3, 9))
    project = Project(g, tmp_path)
    project.compile("--calibration_method", "minmax")
    layers = layers_of(project)
    assert_all_paired_rightly(layers)
    assert max(it["clipped_share"] for it in layers.values()) < 0.02


def test_undefined_values_that_the_model_discards(g, tmp_path):
    x = g.exact(4, 50)
    g.Where(g.Greater(x, 0.0), g.Sqrt(x, name="root"), 0.0)
    project = Project(g, tmp_path)
    project.compile("--calibration_method", "minmax")
    assert layers_of(project)["root"]["own_sqnr_db"] > 25


@pytest.mark.parametrize("form, threshold", FORMS)
def test_a_program_with_a_ppu(form, threshold, tmp_path):
    detector = Detector(form, tmp_path)
    detector.compile(*detector.config(threshold))
    layers = layers_of(detector)
    assert {"x0", "Relu1", "Relu3"} <= set(layers)
    assert_all_paired_rightly(layers)


@pytest.mark.parametrize("calibration", ["photos", "samples"])
def test_pixels_that_were_folded_or_not(calibration, g, tmp_path):
    pixels = g.random.integers(0, 256, (4, 8, 8, 3), np.uint8)
    mean, std = [100.4, 120.5, 90.3], [50, 60, 70]
    x = g.feed(floats((pixels[..., ::-1] - floats(mean)) / std).transpose(0, 3, 1, 2)[:, None])
    g.Relu(g.conv(x, 4, 3, 3, 3), name="relu")
    project = Project(g, tmp_path)
    (tmp_path / "photos").mkdir()
    for index, photo in enumerate(pixels):
        Image.fromarray(photo).save(tmp_path / f"photos/{index}.png")
    steps = [{"normalize": {"mean": mean, "std": std}}, {"transpose": {"axis": [2, 0, 1]}}]
    loader = {"dataset_path": str(tmp_path / calibration), "preprocessings": steps}
    loader["file_extensions"] = ["png", "npz"]
    (tmp_path / "config.json").write_text(json.dumps({"default_loader": loader}))
    run(*project.compiling("-c", tmp_path / "config.json"))
    layers = layers_of(project)
    assert set(layers) == {x, "relu"}
    assert_all_paired_rightly(layers)
    assert calibration == "samples" or layers[x]["own_sqnr_db"] > 100
