"""The compile cache gives what a compilation would, and never anything else."""

import shutil

import numpy as np
import onnx
import pytest
from harness import ROOT, Project, report, run


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    monkeypatch.delenv("DX_COM_CACHE_MB")
    return tmp_path / "caches/dx_com"


def compiled(project, *flags):
    """Where the result came from, and all else that was said and written."""
    shutil.rmtree(project.out, ignore_errors=True)
    summary = project.compile(*flags)
    files = {path.name: path.read_bytes() for path in project.out.iterdir()}
    return summary.pop("from_cache"), (summary, files)


def assert_comes_from(origin, project, *flags):
    assert compiled(project, *flags) == (origin, compiled(project, *flags, "--no_cache")[1])


def test_a_hit_gives_the_same_files_and_figures(cnn):
    flags = "--export_qdq", "--export_html"
    assert_comes_from("", cnn, *flags)
    assert_comes_from("program", cnn, *flags)


def test_names_and_places_of_files_do_not_count(cnn):
    cnn.compile()
    cnn.samples = cnn.samples.rename(cnn.folder / "moved")
    cnn.model = cnn.model.rename(cnn.folder / "renamed.onnx")
    assert_comes_from("program", cnn, "--threads", "1")


@pytest.mark.parametrize(
    "flags", ["--target=tiny", "--optimize=throughput", "--export_qdq", "--target=own.textproto"]
)
def test_another_target_or_schedule_reuses_the_statistics(cnn, monkeypatch, flags):
    monkeypatch.chdir(cnn.folder)
    figures = (ROOT / "targets/tiny/target.textproto").read_text()
    (cnn.folder / "own.textproto").write_text(figures)
    cnn.compile()
    if "own" in flags:
        cnn.compile(flags)
        (cnn.folder / "own.textproto").write_text(figures.replace("cores: 1", "cores: 2"))
    assert_comes_from("statistics", cnn, flags)


@pytest.mark.parametrize(
    "flag",
    [
        *("--opt_level=0", "--precision=int16", "--calibration_method=mse", "--calibration_num=2"),
        *("--skip_methods=channels", "--qdq_profile=int8", "--random_calibration"),
        *("--compile_output_nodes=Relu1", "--float64_calibration", "--aggressive_partitioning"),
    ],
)
def test_other_options_miss(cnn, flag):
    cnn.compile()
    assert_comes_from("", cnn, flag)


def test_a_changed_sample_misses(cnn):
    cnn.compile()
    np.savez(cnn.samples / "3.npz", image=cnn.graph.sample(3)["image"] * 2)
    assert_comes_from("", cnn)


def test_changed_external_data_misses(cnn):
    external = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    onnx.save(cnn.graph.model(), cnn.model, **external)
    cnn.compile()
    weights = np.fromfile(cnn.folder / "weights", np.float32)
    (weights * 2).tofile(cnn.folder / "weights")
    assert_comes_from("", cnn)


def test_an_edited_table_misses(cnn):
    table = cnn.folder / "m.table"
    run("calibrate", "-m", cnn.model, "--calibration_data", cnn.samples, "-o", table)
    cnn.compile("--calibration_table", table)
    assert_comes_from("program", cnn, "--calibration_table", table)
    table.write_text(table.read_text().replace("bits: 8", "bits: 16"))
    assert_comes_from("", cnn, "--calibration_table", table)


def test_warnings_are_repeated(g, tmp_path):
    g.conv(g.feed(np.ones((4, 1, 3, 12, 12), np.float32)), 8, 3, 3, 3)
    project = Project(g, tmp_path)
    command = project.compiling("--calibration_data", project.samples)
    said = [run(*command, *flags).stderr for flags in [[], [], ["--target=v3"]]]
    assert "warning: " in said[0]
    assert said == [said[0]] * 3


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:99] + b"?" + data[100:]]
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(cnn, cache, damage):
    cnn.compile()
    for entry in cache.iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert_comes_from("", cnn)
    assert_comes_from("program", cnn)


def test_it_is_private_and_bounded_and_keeps_what_was_used_last(g, tmp_path, cache, monkeypatch):
    monkeypatch.setenv("DX_COM_CACHE_MB", "1")
    g.Gemm(g.input(1, 256), g.weights(512, 256), transB=1)
    project = Project(g, tmp_path)
    cache.mkdir(parents=True)
    (cache / "notes.txt").write_text("not ours")
    for count in [1, 2, 1, 3, 1, 4, 1]:
        origin = project.compile("--opt_level=0", f"--calibration_num={count}")["from_cache"]
        assert sum(path.stat().st_size for path in cache.glob("*.entry")) <= 1e6
    assert origin == "program"
    assert project.compile("--opt_level=0", "--calibration_num=2")["from_cache"] != "program"
    assert (cache / "notes.txt").exists()
    assert cache.stat().st_mode & 0o077 == 0


def test_no_cache_leaves_nothing(cnn, cache):
    cnn.compile("--no_cache")
    assert not cache.exists()


def test_a_cache_that_cannot_be_written_costs_only_time(cnn, cache):
    cache.parent.write_text("a file")
    assert_comes_from("", cnn)


def test_dumps_come_also_after_a_hit(cnn):
    cnn.compile()
    cnn.compile("--dump_ir", cnn.folder / "ir")
    assert list((cnn.folder / "ir").glob("*npu-quantize.mlir"))


def test_the_demo_runs_from_any_folder(tmp_path):
    assert "bit-exact" in run("demo", "-o", "out", cwd=tmp_path).stdout
    assert report("inspect", tmp_path / "out/fashion.npu")["cycles"] > 0
