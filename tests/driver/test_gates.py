"""What `validate` reports of parts and samples, and its limits."""

import numpy as np
import pytest
from harness import Project, report, run, sqnr
from test_fallback import conv, warp
from test_ppu import Detector, yolox


@pytest.fixture
def joined(g, tmp_path):
    """Large values and small ones in one output."""
    x = g.input(1, 16)
    large, small = g.MatMul(x, 100 * g.weights(16, 4)), g.Sigmoid(g.MatMul(x, g.weights(16, 6)))
    g.Concat(large, small, axis=1, name="y")
    project = Project(g, tmp_path)
    project.compile()
    return project


def missed(project, *flags, status=3):
    return [
        it for it in report(*project.validating(*flags), status=status)["limits"] if not it["met"]
    ]


def test_the_parts_and_the_worst_sample(joined):
    np.savez(joined.samples / "2.npz", x0=20 * joined.graph.samples["x0"][2])
    joined.graph.samples["x0"][2] *= 20
    _, actual, expected = map(np.array, zip(*joined.compare(joined.program), strict=True))
    parts = {"y:0[:, 0:4]": np.s_[..., :4], "y:0[:, 4:10]": np.s_[..., 4:]}
    result = report(*joined.validating())
    assert {it["name"]: it["sqnr_db"] for it in result["outputs"][0]["parts"]} == pytest.approx(
        {name: sqnr(actual[at], expected[at]) for name, at in parts.items()}, abs=0.01
    )
    decibels, part = min((sqnr(actual[2][at], expected[2][at]), n) for n, at in parts.items())
    assert result["worst_sample"] == {
        "name": str(joined.samples / "2.npz"),
        "output": part,
        "sqnr_db": pytest.approx(decibels, abs=0.01),
    }


def test_a_part_alone_misses_the_sqnr(joined):
    [output] = report(*joined.validating())["outputs"]
    worst = min(output["parts"], key=lambda part: part["sqnr_db"])
    assert not missed(joined, "--min_sqnr", worst["sqnr_db"], status=0)
    limit = (worst["sqnr_db"] + output["sqnr_db"]) / 2
    [gate] = missed(joined, "--min_sqnr", limit)
    assert (gate["flag"], gate["value"], gate["limit"]) == ("min_sqnr", worst["sqnr_db"], limit)
    assert worst["name"] in gate["measure"]


def test_cycles_and_host_ops_at_their_limits(g, tmp_path):
    conv(g, warp(g, g.input(1, 4, 8, 8)))
    project = Project(g, tmp_path)
    cycles = project.compile()["cycles"]
    assert not missed(project, "--max_cycles", cycles, "--max_host_ops", 1, status=0)
    result = run(*project.validating("--max_cycles", cycles - 1, "--max_host_ops", 0), status=3)
    assert "bit-exact" in result.stdout
    assert f"host's time is {cycles}, and --max_cycles is {cycles - 1}" in result.stderr
    assert "host op count is 1, and --max_host_ops is 0" in result.stderr


def test_top1_and_its_drop(cnn):
    cnn.compile()
    labels = [next(iter(it.values())).argmax() for it in cnn.results(cnn.program)]
    np.save(cnn.folder / "labels.npy", (labels + np.array([0, 0, 1, 0])) % 5)
    flags = "--labels", cnn.folder / "labels.npy"
    drop = report(*cnn.validating(*flags))["top1_float"] - 75
    assert not missed(cnn, *flags, "--min_score", 75, "--max_drop", drop, status=0)
    gates = missed(cnn, *flags, "--min_score", 75.1, "--max_drop", drop - 0.1)
    assert [(it["flag"], it["value"]) for it in gates] == [("min_score", 75), ("max_drop", drop)]


def test_nan_meets_no_limit(g, tmp_path):
    g.Sqrt(g.positive(1, 8))
    project = Project(g, tmp_path)
    project.compile()
    np.savez(project.samples / "1.npz", x0=-g.samples["x0"][1])
    [gate] = missed(project, "--min_sqnr", -1000)
    assert gate["value"] is None
    assert report(*project.validating())["worst_sample"]["name"].endswith("1.npz")


def test_what_a_ppu_leaves_unmeasured_does_not_pass(tmp_path):
    detector = Detector(yolox, tmp_path)
    detector.compile(*detector.config(0.3))
    [gate] = missed(detector, "--min_sqnr", 0)
    assert "ppu" in gate["measure"]
    assert "'ppu'" in run(*detector.validating("--task", "yolox"), status=1).stderr


def test_a_difference_from_the_module_outranks_a_limit(cnn):
    cnn.compile()
    scale = np.float64(report("inspect", cnn.program)["outputs"][0]["scale"][0])
    cnn.program.write_bytes(
        cnn.program.read_bytes().replace(scale.tobytes(), (2 * scale).tobytes())
    )
    assert missed(cnn, "--max_cycles", 1, status=1)


@pytest.mark.parametrize(
    "flags, text",
    [
        ("--min_score 50", "needs --labels"),
        ("--max_drop 1", "needs --labels"),
        ("--min_sqnr=", "cannot be ''"),
        ("--min_sqnr nan", "cannot be 'nan'"),
        ("--min_sqnr 20dB", "cannot be '20dB'"),
        ("--min_score 101", "from 0 to 100"),
        ("--max_cycles -1", "cannot be '-1'"),
        ("--max_host_ops 0.5", "cannot be '0.5'"),
        ("--task ssd", "yolov8, yolov5 or yolox"),
        ("--draw out", "needs --task"),
        ("--labels instances.json", "need --task"),
    ],
)
def test_wrong_usage(flags, text, cnn):
    assert text in run(*cnn.validating(*flags.split()), status=2).stderr
