import inspect
import json
import signal
import threading
import tracemalloc
from pathlib import Path

import dx_com
import numpy as np
import pytest
from dx_com import _core
from dx_com._flags import words
from harness import ROOT, Project, report, run
from PIL import Image


def from_command_line(project, *flags):
    project.compile(*flags)
    return project.program.read_bytes()


def compiled(project, **options):
    return dx_com.compile(project.model, project.folder / "python", **options).path.read_bytes()


def test_dx_coms_parameters_come_first_in_their_order():
    parameters = inspect.signature(dx_com.compile).parameters.values()
    assert " ".join(it.name for it in parameters if it.kind is it.POSITIONAL_OR_KEYWORD) == (
        "model output_dir config dataloader calibration_method calibration_num quantization_device "
        "opt_level aggressive_partitioning input_nodes output_nodes enhanced_scheme gen_log "
        "float64_calibration"
    )


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, []),
        ({"opt_level": 0, "target": "tiny"}, ["--opt_level=0", "--target=tiny"]),
        ({"opt_level": 0, "enhanced_scheme": {"DXQ-P0": {"alpha": 0.5}}}, []),
        ({"skip_methods": ["bias", "rounding"]}, ["--skip_methods=bias,rounding"]),
        ({"precision_budget": 0}, ["--precision_budget=0"]),
        ({"output_nodes": ["Relu1"]}, ["--compile_output_nodes=Relu1"]),
        ({"float64_calibration": True, "gen_log": True}, ["--float64_calibration"]),
    ],
)
def test_it_gives_the_command_lines_bytes(cnn, options, flags):
    assert compiled(cnn, calibration_data=cnn.samples, **options) == from_command_line(cnn, *flags)


def test_options_do_not_outlast_their_call(cnn):
    compiled(cnn, calibration_data=cnn.samples, precision="int16", target="v3")
    assert compiled(cnn, calibration_data=cnn.samples) == from_command_line(cnn)


LOADERS = {
    "a short last batch": lambda x: [x[:3], x[3:]],
    "samples with no batch axis": lambda x: x,
    "batches of whole samples": lambda x: [x[:, None]],
    "pairs with labels": lambda x: [(x[:2], np.array([1, 2])), [x[2:], ["cat", "dog"]]],
    "a generator": lambda x: (row[None] for row in x),
    "dicts": lambda x: [{"image": x, "path": "a"}],
    "dicts with another name": lambda x: [{"pixel_values": x, "labels": np.arange(4)}],
    "doubles in Fortran order": lambda x: [np.asfortranarray(x, ">f8")],
}


@pytest.mark.parametrize("loader", LOADERS.values(), ids=LOADERS)
def test_any_loader_gives_the_program_of_its_samples(cnn, images, loader):
    assert compiled(cnn, dataloader=loader(images)) == from_command_line(cnn)


@pytest.mark.parametrize(
    "item",
    [
        lambda a, b: (a, b),
        lambda a, b: (a, b, np.arange(4)),
        lambda a, b: ((a, b), np.arange(4)),
        lambda a, b: {"other": b, "first": a},
    ],
)
def test_two_inputs(g, tmp_path, item):
    g.Sub(g.input(1, 6, name="first"), g.input(1, 6, name="other", scale=9))
    expected = from_command_line(project := Project(g, tmp_path))
    given = item(g.samples["first"][:, 0], g.samples["other"][:, 0])
    assert compiled(project, dataloader=[given]) == expected


def test_a_fixed_batch_is_filled_across_the_loaders_batches(g, tmp_path):
    g.Gemm(g.input(3, 6), g.weights(4, 6), transB=1)
    project, rows = Project(g, tmp_path), g.samples["x0"].reshape(12, 6)
    loader = [rows[:5], rows[5:7], rows[7:], rows[:1]]
    assert compiled(project, dataloader=loader) == from_command_line(project)


def test_a_model_in_memory_takes_its_open_sizes_from_the_loader(cnn, images):
    model = cnn.graph.model()
    for axis in (0, 2, 3):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"size{axis}"
    cnn.out.mkdir()
    (cnn.out / "model.onnx").write_text("the user's")
    program = dx_com.compile(model, cnn.out, dataloader=[images])
    assert program.inputs == (dx_com.Port("image", (1, 3, 12, 12), np.dtype("f4")),)
    assert program.validate([images]).bit_exact
    assert (cnn.out / "model.onnx").read_text() == "the user's"


def test_an_endless_loader_is_spooled_and_not_held(g, tmp_path):
    g.ReduceMean(g.input(1, 3, 128, 128))
    project, given = Project(g, tmp_path), []

    def endless():
        while True:
            given.append(1)
            yield g.normal(1, 3, 128, 128)

    tracemalloc.start()
    program = dx_com.compile(project.model, project.out, None, endless(), "minmax", 60)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert program.report.samples == len(given) == 60
    assert peak < 20 * 3 * 128 * 128 * 4


def test_the_call_of_ultralytics(g, tmp_path):
    g.Sigmoid(g.conv(g.input(1, 3, 32, 32, name="images"), 4, 3, 3, 3))
    project, photos = Project(g, tmp_path), tmp_path / "photos"
    photos.mkdir()
    pixels = g.random.integers(0, 256, (24, 40, 3), np.uint8)
    Image.fromarray(pixels).save(photos / "a.PNG")
    steps = [
        {"resize": {"mode": "pad", "size": 32, "pad_location": "edge", "pad_value": [114] * 3}},
        {"div": {"x": 255.0}},
        {"convertColor": {"form": "BGR2RGB"}},
        {"transpose": {"axis": [2, 0, 1]}},
        {"expandDim": {"axis": 0}},
    ]
    loader = {"dataset_path": str(photos), "file_extensions": ["png"], "preprocessings": steps}
    config = {"inputs": {"images": [1, 3, 32, 32]}, "default_loader": loader}
    (tmp_path / "config.json").write_text(json.dumps(config))
    paths = {"model": project.model, "output_dir": project.out, "config": tmp_path / "config.json"}
    program = dx_com.compile(**{key: str(path) for key, path in paths.items()}, opt_level=0)
    assert compiled(project, config=config, opt_level=0) == program.path.read_bytes()

    [expected] = project.simulate(photos / "a.PNG").values()
    with_alpha = np.dstack([pixels[..., ::-1], pixels[..., 0]])
    for image in [photos / "a.PNG", pixels[..., ::-1], with_alpha]:
        np.testing.assert_array_equal(*program.run_image(image).values(), expected)
    with pytest.raises(dx_com.InputError, match="not an OpenCV image"):
        program.run_image(pixels / 255)


@pytest.mark.parametrize(
    ("kind", "options", "flags"),
    [
        (dx_com.UsageError, {"precision": "int4"}, ["--precision=int4"]),
        (dx_com.ConfigError, {"config": "none.json"}, ["-c", "none.json"]),
        (dx_com.CompileError, {"target": "m2"}, ["--target=m2"]),
        (dx_com.CompileError, {}, []),
        (dx_com.CompileError, {"float64_calibration": True}, []),
    ],
)
def test_errors_have_a_type_and_the_command_lines_message(cnn, kind, options, flags):
    with pytest.raises(kind) as raised:
        dx_com.compile(cnn.model, cnn.out, **options)
    said = run(*cnn.compiling(*flags), status=2 if kind is dx_com.UsageError else 1).stderr
    assert said == f"dx_com: error: {raised.value}\n"


@pytest.mark.parametrize(
    ("loader", "text"),
    [([], "gives nothing"), ([np.zeros((2, 12, 12, 3))], "12, 3"), (["a.png"], "numbers")],
)
def test_a_wrong_loader_is_refused(cnn, loader, text):
    with pytest.raises(dx_com.InputError, match=text):
        dx_com.compile(cnn.model, cnn.out, dataloader=loader)
    assert not cnn.out.exists()


def test_doubts_are_warnings(cnn, images):
    with pytest.warns(dx_com.AccuracyWarning) as said:
        dx_com.compile(cnn.model, cnn.out, dataloader=[images * 0 + 1])
    assert Path(said[0].filename).name == "test_compile.py"


def test_the_cache_is_the_command_lines(cnn, images, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cnn.folder))
    monkeypatch.delenv("DX_COM_CACHE_MB")
    cnn.compile()
    assert dx_com.compile(cnn.model, cnn.out, dataloader=[images]).report.from_cache == "program"


def test_ctrl_c_from_another_thread_ends_it_and_leaves_nothing(g, tmp_path):
    """That thread runs only if the GIL is released. All the samples would take minutes."""
    x = g.input(1, 3, 4, 4)
    x = g.conv(g.Resize(x, None, np.float32([1, 1, 128, 128])), 64, 3, 3, 3)
    g.ReduceMean(g.conv(g.Relu(x), 64, 64, 3, 3))
    project = Project(g, tmp_path)
    np.save(tmp_path / "many.npy", g.normal(5000, 3, 4, 4))
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        compiled(project, calibration_data=tmp_path / "many.npy", calibration_num=5000)
    assert not (tmp_path / "python").exists()


def test_a_target_that_is_edited_meanwhile_leaves_no_entry(cnn, images, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cnn.folder))
    monkeypatch.delenv("DX_COM_CACHE_MB")
    target, figures = (
        cnn.folder / "own.textproto",
        (ROOT / "targets/tiny/target.textproto").read_text(),
    )
    target.write_text(figures)
    np.save(cnn.folder / "flat.npy", images * 0 + 1)
    job = words(model_path=cnn.model, output_dir=cnn.out, calibration_data=cnn.folder / "flat.npy")
    job.append(f"--target={target}")
    # The samples' warning comes in the middle of the compilation.
    _core.Compilation(job).run(
        lambda *_: target.write_text(figures.replace("cores: 1", "cores: 2")), []
    )
    assert target.read_text() != figures
    target.write_text(figures)
    assert report("compile", *job)["from_cache"] == ""
