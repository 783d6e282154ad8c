"""What cannot be done gives its cause and a fix, status 1 and no file."""

import numpy as np
import onnx
import pytest
from harness import Graph, Project, run


def test_a_missing_model(cnn):
    cnn.model.unlink()
    cnn.assert_refused("m.onnx", "No such file")


def test_a_damaged_model(cnn):
    whole = cnn.model.read_bytes()
    for content, cause in [
        (whole[: len(whole) // 2], "cut short"),
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ]:
        cnn.model.write_bytes(content)
        cnn.assert_refused("m.onnx", cause)


def test_a_cut_program(cnn):
    cnn.compile()
    cnn.program.write_bytes(cnn.program.read_bytes()[:-100])
    results = cnn.folder / "results"
    message = run("simulate", cnn.program, "--input", cnn.samples, "-o", results, status=1).stderr
    assert "cut short" in message and "fix: " in message
    assert not results.exists()


def test_a_wrong_input_shape(cnn):
    cnn.assert_refused("1x3x9x9", "1x3x12x12", flags=["--input_shape", "image=1x3x9x9"])


def test_open_dimensions(g, tmp_path):
    g.shapes[g.input(1, 4, name="x")] = ("batch", 4)
    g.Relu("x")
    Project(g, tmp_path).assert_refused("batchx4", "--input_shape x=1x4")


def test_a_sample_of_the_wrong_shape(cnn):
    np.save(cnn.samples / "wrong.npy", np.zeros((1, 12, 12, 3)))
    cnn.assert_refused("wrong.npy", "1x12x12x3", "1x3x12x12")


def test_a_sample_that_is_not_finite(cnn):
    np.save(cnn.samples / "nan.npy", np.full((1, 3, 12, 12), np.nan))
    cnn.assert_refused("nan.npy", "NaN")


def test_unequal_counts_of_samples(g, tmp_path):
    g.Sub(g.input(1, 3, name="a"), g.input(1, 3, name="b"))
    project = Project(g, tmp_path)
    np.savez(project.samples / "uneven.npz", a=g.normal(5, 3), b=g.normal(4, 3))
    project.assert_refused("uneven.npz", "'a' has 5", "'b' has 4")


def test_an_empty_sample_folder(cnn):
    for path in cnn.samples.iterdir():
        path.unlink()
    cnn.assert_refused("no samples")


def test_a_result_that_overflows(g, tmp_path):
    g.Exp(g.input(1, 8, mean=200))
    Project(g, tmp_path).assert_refused("'Exp0' (Exp)", "0.npz")


def test_every_unknown_op_is_listed(g, tmp_path):
    g.Bar(g.Relu(g.Foo(g.input(2, 3, 3), domain="test", name="first")), domain="test", name="last")
    Project(g, tmp_path).assert_refused("'first' (Foo)", "'last' (Bar)", "domain 'test'")


def test_an_output_of_strings(g, tmp_path):
    g.Cast(g.input(4), to=onnx.TensorProto.STRING, name="words")
    Project(g, tmp_path).assert_refused("words")


@pytest.mark.parametrize("opset", [6, 999])
def test_an_opset_out_of_range(opset, tmp_path):
    g = Graph(opset)
    g.Relu(g.input(4))
    Project(g, tmp_path).assert_refused(f"opset {opset}", "opsets 7 to")


def test_a_window_larger_than_sram(g, tmp_path):
    g.MaxPool(g.input(1, 1, 2, 70000), kernel_shape=[1, 66000])
    Project(g, tmp_path).assert_refused("MaxPool0", "65536", flags=["--target", "tiny"])


@pytest.mark.parametrize(
    "add",
    [
        lambda g, x: g.Add(x, g.normal(3)),
        lambda g, x: g.conv(x, 2, 3, 1, 1),
        lambda g, x: g.conv(x, 2, 2, 5, 5),
        lambda g, x: g.conv(x, 2, 2, 1, 1, group=0),
        lambda g, x: g.Conv(x, g.normal(2, 2, 1, 1), g.normal(3)),
        lambda g, x: g.MatMul(x, g.normal(3, 3)),
        lambda g, x: g.Reshape(x, [5, -1]),
        lambda g, x: g.Concat(x, g.normal(2, 2), axis=1),
        lambda g, x: g.Concat(x, axis=4),
        lambda g, x: g.Concat(x, None, axis=1),
        lambda g, x: g.Expand(x, [1 << 20, 1 << 20, 1, 2, 4, 4]),
        lambda g, x: g.Split(x, [3, 3], axis=2, results=2),
        lambda g, x: g.Pad(x, [0, 0, -3, 0, 0, 0, -3, 0], mode="edge"),
        lambda g, x: g.Pad(x, [0, 0, 1, 1, 0, 0, 1, 1], mode="mirror"),
        lambda g, x: g.Transpose(x, perm=[0, 1, 1, 2]),
        lambda g, x: g.Softmax(x, axis=-5),
    ],
)
def test_a_node_that_does_not_fit_its_operands(add, g, tmp_path):
    add(g, g.input(1, 2, 4, 4))
    Project(g, tmp_path).assert_refused(f"node '{g.nodes[0].name}'")


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "compil",
        "compile -m m.onnx",
        "compile -m m.onnx -o out --no_such_flag",
        "compile -m m.onnx -o out --opt_level 7",
        "compile -m m.onnx -o out --calibration_method best",
        "compile -m m.onnx -o out --input_shape x=1xq",
        "simulate --input x.npy -o out",
    ],
)
def test_wrong_usage(arguments, tmp_path):
    result = run(*arguments.split(), status=2, cwd=tmp_path)
    assert result.stderr and not result.stdout
