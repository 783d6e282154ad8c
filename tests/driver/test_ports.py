"""Inputs and outputs keep their ONNX names, order and shapes."""

import numpy as np
import onnx
import pytest
from harness import Graph, Project, report


def test_inputs_are_bound_by_name(g, check):
    b = g.input(1, 3, 8, 8, scale=40, mean=128, name="/b:0")
    a = g.input(1, 3, 1, 1, name="a")
    g.input(2, name="unused")
    g.samples = dict(sorted(g.samples.items(), reverse=True))
    g.outputs = [g.Sub(b, a), g.Mul(a, b)][::-1]
    check(g)


def test_outputs_that_are_also_something_else(g, check):
    x = g.input(1, 4, 6, 6)
    t = g.conv(x, 4, 4, 3, 3)
    g.outputs = [t, x, g.Identity(t), g.Identity(g.normal(2, 3))]
    g.Relu(t)
    g.Add(t, t)
    g.Concat(t, t, axis=1)
    g.conv(t, 4, 4, 1, 1)
    g.Flatten(t)
    check(g)


def test_scalars(g, check):
    x = g.input()
    g.Tanh(x)
    g.Mul(x, g.input())
    g.Concat(g.Unsqueeze(x, [0]), g.normal(2), axis=0)
    g.Expand(x, [2, 3])
    check(g)


def test_open_dimensions_are_fixed_and_folded(g, tmp_path):
    x = g.input(2, 4, 5, 6)
    g.shapes[x] = ("N", 4, "H", "W")
    y = g.conv(x, 4, 4, 3, 3)
    g.Reshape(y, g.Concat(g.Gather(g.Shape(y), [0]), [-1], axis=0))
    project = Project(g, tmp_path)
    project.compile("--input_shape", f"{x}=2x4x5x6")
    project.assert_matches()


def test_weights_listed_as_inputs_and_kept_in_another_file(tmp_path):
    g = Graph(opset=8)
    g.conv(g.input(1, 4, 5, 5), 16, 4, 3, 3)
    project = Project(g, tmp_path)
    model = g.model()
    for constant in g.constants:
        model.graph.input.append(
            onnx.helper.make_tensor_value_info(constant.name, 1, constant.dims)
        )
    onnx.save(model, project.model, save_as_external_data=True, location="m.data")
    project.compile()
    assert [port["name"] for port in report("inspect", project.program)["inputs"]] == ["x0"]
    project.assert_matches()


@pytest.mark.parametrize("suffix", [".npy", ".npz"])
def test_stacked_samples_give_stacked_outputs(suffix, cnn):
    stack = np.concatenate(cnn.graph.samples["image"])
    path = cnn.folder / f"stack{suffix}"
    if suffix == ".npy":
        np.save(path, stack.astype(np.float64))
    else:
        np.savez_compressed(path, image=stack)
    assert report(*cnn.compiling("--calibration_data", path))["samples"] == 4
    [(name, stacked)] = cnn.simulate(path).items()
    assert stacked.dtype == np.float32
    singles = [cnn.simulate(cnn.samples / f"{index}.npz")[name] for index in range(4)]
    np.testing.assert_array_equal(stacked, np.concatenate(singles))


def test_simulate_needs_only_the_program(g, tmp_path):
    x = g.input(1, 3, 4, 5)
    g.conv(x, 6, 3, 1, 1)
    g.Neg(x)
    project = Project(g, tmp_path)
    project.compile("--calibration_method", "minmax")
    project.model.unlink()
    project.module.unlink()
    results, expected = project.simulate(project.samples / "1.npz"), g.expected(g.sample(1))
    assert list(results) == list(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(results[name], values, atol=0.06, strict=True)
