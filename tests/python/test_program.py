import html
import json
import multiprocessing
import re
from concurrent.futures import ThreadPoolExecutor

import dx_com
import numpy as np
import onnxruntime
import openpyxl
import pytest
from dx_com._arrays import as_input
from harness import Project, report, sqnr


def only(outputs):
    [array] = outputs.values()
    return array


@pytest.mark.parametrize("optimize", ["latency", "throughput"])
def test_run_gives_what_simulate_does(cnn, images, optimize):
    summary = cnn.compile("--optimize", optimize)
    expected = np.concatenate([only(outputs) for outputs in cnn.results(cnn.program)])
    program = dx_com.Program.load(cnn.program)
    assert program.performance.cycles == summary["cycles"]
    for inputs in [{"image": images}, [images], images, images.astype(">f8")]:
        np.testing.assert_array_equal(only(program.run(inputs)), expected)
    np.testing.assert_array_equal(only(program.run(images[::-2])), expected[::-2])
    np.testing.assert_array_equal(only(program.run(images[1])), expected[1:2])


def test_arrays_are_neither_copied_nor_changed(program, images):
    before = images.copy()
    images.flags.writeable = False
    assert as_input(images, "image") is images
    first = only(program.run(images[:1]))
    kept = first.copy()
    program.run(images[1:2])
    np.testing.assert_array_equal(first, kept)
    np.testing.assert_array_equal(images, before)


def test_integers_booleans_and_scalars(g, tmp_path):
    g.Gather(g.normal(9, 4), g.integers(1, 3, high=9))
    g.Not(g.booleans(1, 5))
    g.Neg(g.input())
    project = Project(g, tmp_path)
    program = dx_com.compile(project.model, project.out, calibration_data=project.samples)
    outputs, expected = program.run(g.sample(2)), project.results(project.program)[2]
    assert [port.dtype for port in program.outputs] == [it.dtype for it in expected.values()]
    for name, array in expected.items():
        np.testing.assert_array_equal(outputs[name], array, strict=True)


def test_threads_and_forked_children_share_a_program(program, images):
    expected = only(program.run(images))
    with ThreadPoolExecutor(4) as pool:
        for outputs in pool.map(program.run, [images] * 32):
            np.testing.assert_array_equal(only(outputs), expected)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(only(program.run(images)), expected),
        daemon=True,
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize(
    ("inputs", "text"),
    [
        (np.zeros((1, 12, 12, 3)), "wrong shape for input 'image'"),
        (np.zeros((0, 3, 12, 12)), "wrong shape"),
        ({"picture": np.zeros(1)}, "no input 'picture'"),
        ({}, "no array for input 'image'"),
        ([], "0 arrays"),
        (np.full((2, 3, 12, 12), np.nan), "NaN"),
        (None, "not an array of numbers"),
    ],
)
def test_wrong_inputs_are_refused(program, inputs, text):
    with pytest.raises(dx_com.InputError, match=text):
        program.run(inputs)


def test_a_model_is_no_program(cnn):
    with pytest.raises(dx_com.ProgramError, match=r"not a \.npu file"):
        dx_com.Program.load(cnn.model)


def test_a_program_stays_itself_when_its_file_is_replaced(cnn, program):
    cnn.compile("--target=tiny")
    assert program.performance.target == "m1"
    with pytest.raises(dx_com.ProgramError, match="another program"):
        program.validate(cnn.samples)


def test_validate_takes_files_or_a_loader(cnn, program, images):
    labels = np.array([only(outputs).argmax() for outputs in cnn.expected])
    labels[0] = (labels[0] + 1) % 5
    np.save(cnn.folder / "labels.npy", labels)
    expected = report(*cnn.validating("--labels", cnn.folder / "labels.npy"))
    assert program.validate(cnn.samples, cnn.folder / "labels.npy") == expected
    result = program.validate(iter([(images[:3], labels[:3]), (images[3:], labels[3:])]))
    assert (result.top1_float, result.outputs) == (75, expected["outputs"])
    assert "top-1 float 75.00%" in str(result)


def test_a_metric_sees_all_outputs_and_labels_in_order(cnn, program, images):
    wanted = np.concatenate([only(outputs) for outputs in cnn.expected])
    result = program.validate(zip(images, wanted[:, None], strict=True), metric=sqnr)
    assert result.metric_float > 100
    assert result.metric_int8 == pytest.approx(result.outputs[0]["sqnr_db"], abs=0.01)
    with pytest.raises(ZeroDivisionError):
        program.validate([images], metric=lambda outputs, labels: 1 / 0)


def test_a_script_for_onnx_runtime_switches_in_one_line(cnn, program, images):
    def script(session):
        ports = [
            (it.name, it.shape, it.type) for it in session.get_inputs() + session.get_outputs()
        ]
        feed = {ports[0][0]: images[:1]}
        return ports, session.run(None, feed)[0], session.run([ports[1][0]], feed)[0]

    providers = {"providers": ["CPUExecutionProvider"]}
    expected = script(onnxruntime.InferenceSession(cnn.model, **providers))
    actual = script(dx_com.InferenceSession(program.path, **providers))
    assert actual[0] == expected[0]
    assert min(sqnr(actual[1], expected[1]), sqnr(actual[2], expected[2])) > 25


def test_a_profile_is_the_command_lines(cnn, program, monkeypatch):
    monkeypatch.chdir(cnn.folder)
    profile = program.profile()
    assert not (cnn.folder / "profile.json").exists()
    assert profile == report("profile", cnn.program, "-o", cnn.folder / "cli")
    [page] = re.findall('srcdoc="([^"]*)"></iframe>$', profile._repr_html_())
    assert html.unescape(page) == (cnn.folder / "cli/report.html").read_text()
    measured = program.profile("own", samples=cnn.samples, regions={"all": "*"})
    assert measured == json.loads((cnn.folder / "own/profile.json").read_text())
    assert "sqnr_db" in measured.layers[0] and measured.regions[0]["name"] == "all"


def test_names_stay_text_in_the_workbook(g, tmp_path):
    names = ['=HYPERLINK("x")', "{=1+1}", "http://example.org", "12"]
    x = g.input(1, 3, 8, 8)
    for name in names:
        x = g.Relu(g.conv(x, 3, 3, 3, 3, pads=[1] * 4, name=name))
    project = Project(g, tmp_path)
    profile = dx_com.compile(project.model, project.out, random_calibration=True).profile()
    profile.to_excel(tmp_path / "new/profile.xlsx")
    book = openpyxl.load_workbook(tmp_path / "new/profile.xlsx")
    cells = [(it.value, it.data_type, it.hyperlink) for it in book["Layers"]["A"][1:]]
    assert cells == [(name, "s", None) for name in names]
    assert [it.value for it in book["Layers"]["C"][1:]] == [it["cycles"] for it in profile.layers]
    assert [it.value for it in book["Advice"]["A"][1:]] == [it["rule"] for it in profile.advice]


def test_a_detectors_loader_keeps_all_its_images_and_targets(program, images):
    loader = [(tuple(images[:3]), [{"id": 0}, {"id": 1}, {"id": 2}]), ((images[3],), ({"id": 3},))]
    result = program.validate(loader, metric=lambda _, labels: labels[3]["id"])
    assert (result.samples, result.metric_int8) == (4, 3)


def test_labels_are_copied_and_counted(cnn, program, images):
    classes, buffer = np.array([only(it).argmax() for it in cnn.expected]), np.zeros(1)

    def refilling():
        for index, image in enumerate(images):
            buffer[0] = (classes[index] + (index == 0)) % 5
            yield image, buffer

    assert program.validate(refilling()).top1_float == 75
    np.save(path := cnn.folder / "labels.npy", classes)
    assert program.validate([images], path, metric=lambda _, y: y.sum()).metric_int8 == sum(classes)
    with pytest.raises(dx_com.InputError, match="3, for 4 samples"):
        program.validate([images], classes[:3], metric=lambda *_: 0)
    with pytest.raises(dx_com.UsageError, match="no classes"):
        program.validate([images], classes + 0.5)


def test_each_row_of_a_fixed_batch_is_scored(g, tmp_path):
    g.Neg(g.input(3, 6))
    project, rows = Project(g, tmp_path), g.samples["x0"].reshape(12, 6)[:11]
    loader = [(rows, (rows.argmin(1) + (np.arange(11) < 3)) % 6)]
    result = dx_com.compile(project.model, project.out, dataloader=loader).validate(loader)
    assert result.top1_float == pytest.approx(100 * 6 / 9)
