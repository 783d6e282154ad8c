import re
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from harness import DX_COM, ROOT, Project, report, run


def test_the_same_bytes_whatever_the_folder_and_threads(cnn):
    cnn.compile("--threads", 1)
    other = Project(cnn.graph, cnn.folder / "some other" / "folder")
    flags = "--calibration_data", "samples", "--threads", 3
    run("-m", "m.onnx", "-o", "out", *flags, cwd=other.folder)
    assert other.program.read_bytes() == cnn.program.read_bytes()
    assert other.module.read_bytes() == cnn.module.read_bytes()


def test_each_dumped_stage_can_be_read_back(cnn):
    cnn.compile("--dump_ir", cnn.folder / "ir")
    dumps = list((cnn.folder / "ir").iterdir())
    assert len(dumps) == 24
    for path in dumps:
        subprocess.run([DX_COM.with_name("dx-opt"), path, "-o", cnn.folder / "copy"], check=True)


def test_a_target_of_the_users_own(cnn):
    # The manual's example, so that it stays valid.
    [text] = re.findall(r"```textproto\n(.*?)```", (ROOT / "docs/npu.md").read_text(), re.DOTALL)
    path = cnn.folder / "mine.textproto"
    path.write_text(text)
    result = cnn.compile("--target", path)
    assert result["target"] == "two-cores"
    assert result["fps"] == pytest.approx(800e6 / result["cycles"])
    path.unlink()
    cnn.assert_matches()


def test_what_simulate_reports(cnn):
    cnn.compile("--target", "tiny")
    result = report("simulate", cnn.program, "--input", cnn.samples, "-o", cnn.folder / "results")
    macs = 12 * 12 * 8 * 27 + 5 * 288
    counts = {"samples": 4, "frames": 1, "macs": macs, "host_ops": 0, "host_macs": 0}
    assert {key: result[key] for key in counts} == counts
    assert result["int16_mac_share"] == 0
    assert result["fps"] == pytest.approx(400e6 / result["cycles"])
    assert result["mac_utilization"] == pytest.approx(macs / (16 * 16 * result["cycles"]))
    # At least the weights and the input, and at most what DRAM can give in that time.
    assert 8 * 27 + 5 * 288 + 432 < result["dram_bytes"] < 4 * result["cycles"]


def test_what_validate_reports(cnn):
    cnn.compile()
    [name] = cnn.graph.output_names()
    real = np.concatenate([cnn.graph.expected(cnn.graph.sample(i))[name] for i in range(4)])
    got = np.concatenate([cnn.simulate(cnn.samples / f"{i}.npz")[name] for i in range(4)])
    labels = (real.argmax(axis=1) + np.array([0, 0, 1, 0])) % 5
    path = cnn.folder / "labels.txt"
    path.write_text("".join(f"{i}.npz\t{label}\n" for i, label in enumerate(labels)))

    result = report(*cnn.validating("--labels", path))
    sqnr = 10 * np.log10(np.sum(real**2) / np.sum((real - got) ** 2))
    cosine = np.sum(real * got) / np.linalg.norm(real) / np.linalg.norm(got)
    assert result["outputs"] == [
        {
            "name": name,
            "sqnr_db": pytest.approx(sqnr, abs=0.01),
            "cosine": pytest.approx(cosine),
            "parts": [],
        }
    ]
    assert result["top1_float"] == 75
    assert result["top1_int8"] == 100 * np.mean(got.argmax(axis=1) == labels)


def test_validate_refuses_a_stale_module(cnn):
    cnn.compile("--bare_calibration")
    stale = cnn.module.read_bytes()
    cnn.compile()
    cnn.module.write_bytes(stale)
    assert "does not belong to the program" in run(*cnn.validating(), status=1).stderr


def test_a_damaged_weight_is_refused(g, tmp_path):
    # With 127 as the largest, these are stored as they are, and can be found in the file.
    weights = np.arange(112, 128, dtype=np.int8)
    g.MatMul(g.input(1, 16), weights.astype(np.float32))
    project = Project(g, tmp_path)
    project.compile("--bare_calibration")
    program = bytearray(project.program.read_bytes())
    program[program.index(weights.tobytes())] ^= 1
    project.program.write_bytes(program)
    assert "damaged" in run(*project.validating(), status=1).stderr


def test_validate_notices_a_program_that_differs_from_its_module(cnn):
    cnn.compile()
    [scale] = np.array(report("inspect", cnn.program)["outputs"][0]["scale"])
    cnn.program.write_bytes(
        cnn.program.read_bytes().replace(scale.tobytes(), (2 * scale).tobytes())
    )
    assert report(*cnn.validating(), status=1)["bit_exact"] is False


def test_validate_notes_another_model(cnn):
    cnn.compile()
    assert "not the file that was compiled" not in run(*cnn.validating()).stderr
    cnn.graph.constants[0].raw_data = bytes(len(cnn.graph.constants[0].raw_data))
    onnx.save(cnn.graph.model(), cnn.model)
    assert "not the file that was compiled" in run(*cnn.validating()).stderr


def test_the_newest_opset_external_data_and_names_that_are_not_utf8(cnn):
    cnn.graph.opset = onnx.defs.onnx_opset_version()
    cnn.graph.nodes[0].name = "layer-ab"
    onnx.save(cnn.graph.model(), cnn.model, save_as_external_data=True, size_threshold=0)
    cnn.model.write_bytes(cnn.model.read_bytes().replace(b"layer-ab", b"layer-\xb2\xe3"))
    cnn.compile()
    cnn.assert_matches()


def test_results_below_the_samples_are_not_samples(cnn):
    cnn.compile()
    (cnn.samples / "loop").symlink_to(cnn.samples)
    command = "simulate", cnn.program, "--input", cnn.samples, "-o"
    for _ in range(2):
        assert report(*command, cnn.samples / "results")["samples"] == 4
    shutil.rmtree(cnn.samples / "results")
    assert "would overwrite" in run(*command, cnn.samples, status=1).stderr


def test_a_full_standard_output_is_a_failure():
    with open("/dev/full", "w") as full:
        assert subprocess.run([DX_COM, "inspect", "m1"], stdout=full).returncode == 1


def test_the_example(tmp_path):
    model = "-m", "examples/fashion/fashion.onnx"
    run("compile", *model, "-c", "examples/fashion/config.json", "-o", tmp_path, cwd=ROOT)
    data = "--input", "examples/fashion/test.npy", "--labels", "examples/fashion/labels.npy"
    result = report("validate", tmp_path / "fashion.npu", *model, *data, cwd=ROOT)
    assert result["bit_exact"]
    assert result["top1_float"] > 85
    assert result["top1_int8"] >= result["top1_float"] - 1
