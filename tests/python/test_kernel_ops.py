"""Kernels among a model's other layers."""

import json
import re

import dx_com
import numpy as np
import pytest
from dx_com import npu
from harness import ROOT, Project, report, run, sqnr
from onnx import helper


@dx_com.kernel
def scaled_product(a, b, *, gain):
    """It fills all of SRAM, so that nothing of the other layers survives there."""
    out = npu.output(a.shape, np.uint8)
    for core in npu.cores():
        npu.convert(core.load(a.reshape(-1)[:1]), core.sram((npu.target().sram_bytes - 999,), "u1"))
    a, b, out = a.reshape(-1, a.shape[-1]), b.reshape(-1, a.shape[-1]), out.reshape(-1, a.shape[-1])
    for core in npu.cores():
        for rows in core.share([slice(row, row + 5) for row in range(0, len(a), 5)]):
            x, y = core.load(a[rows]), core.load(b[rows] if len(b) > 1 else b)
            npu.copy(npu.elementwise("mul", x, y, core.like(out[rows]), scale=gain), out[rows])


def reference(a, b, gain):
    return a * b * gain


def product(g, a, b):
    return g.Product(a, b, domain="com.example", gain=0.5, name=f"product{len(g.nodes)}")


def compiled(project, bits=8, **options):
    op = scaled_product.as_op("com.example.Product", reference, bits=bits)
    return dx_com.compile(
        project.model, project.out, calibration_data=project.samples, kernels=[op], **options
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"target": "tiny", "opt_level": 0},
        {"optimize": "throughput"},
        {"bits": 16, "precision": "int8"},
        {"precision": "int16", "target": "v3"},
    ],
)
def test_among_layers_whose_tensors_outlive_it(g, tmp_path, options):
    weights = g.weights(8, 8, 3, 3)
    first = g.Relu(g.conv(g.input(1, 3, 12, 12), 8, 3, 3, 3, pads=[1] * 4))
    second = g.Conv(first, weights, pads=[1] * 4)
    third = product(g, product(g, second, g.Sigmoid(first)), g.normal(12))
    g.Concat(g.Add(g.Conv(third, weights, pads=[1] * 4), first), third, second, axis=1)
    program = compiled(project := Project(g, tmp_path), **options)
    result = program.validate(project.samples)
    assert (result.bit_exact, result.host_ops) == (True, 0)
    assert min(part["sqnr_db"] for part in result.outputs[0]["parts"]) > 22
    # With no Python.
    said = run(*project.validating())
    assert "bit-exact with" in said.stdout and "lacks the op of a kernel" in said.stderr


def test_it_is_bit_exact_with_the_kernel_alone_and_traced_by_its_lines(g, tmp_path):
    product(g, g.input(17, 30), g.input(17, 30))
    program = compiled(project := Project(g, tmp_path))
    ports = report("inspect", project.program)

    def encoding(port):
        return npu.Encoding(np.uint8, port["scale"][0], port["zero_point"][0])

    [output] = ports["outputs"]
    given = [npu.Quantized.of(samples) for samples in g.samples.values()]
    given = [npu.Quantized(it.values[0], it.scale, it.zero_point) for it in given]
    # The model's ports have 16 bits, which its stages round to the kernel's 8.
    module = dx_com.ir.parse(project.module.read_bytes())
    [op] = [op for op in module.walk() if op.name == "npu.kernel"]
    types = [re.search(r"f32, ([^:>]+)(?::(\d+))?>", value.type) for value in op.operands]
    given = [
        npu.Quantized(it.values, float(t[1]), int(t[2] or 0))
        for it, t in zip(given, types, strict=True)
    ]
    alone = scaled_product(*given, gain=0.5, output=encoding(output))
    [inside] = program.run([it.real for it in given]).values()
    np.testing.assert_array_equal(
        np.rint(inside / alone.result.scale) + alone.result.zero_point, alone.output
    )

    run("profile", project.program, "-o", tmp_path / "profile")
    events = json.loads((tmp_path / "profile/trace.json").read_text())["traceEvents"]
    sources = {
        (it["name"], it["args"]["source"]) for it in events if "source" in it.get("args", {})
    }
    assert sources == {("product0", layer["name"]) for layer in alone.profile.layers}


def test_in_place_of_a_standard_op(g, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/kernels")
    import softmax

    g.Softmax(g.MatMul(g.input(1, 20, 16), g.normal(16, 40) / 3), axis=-1, name="soft")
    project = Project(g, tmp_path)
    ops = [softmax.softmax.as_op("Softmax", softmax.reference, bits=16)]
    program = dx_com.compile(
        project.model, project.out, calibration_data=project.samples, kernels=ops
    )
    assert min(project.validate().values()) > 30
    assert "softmax.py" in dx_com.ir.parse(project.module.read_bytes()).text()
    assert program.profile(what_if=True).cycles == program.report.cycles
    with pytest.raises(dx_com.CompileError, match="without its kernels"):
        dx_com.compile(
            project.model, project.out, random_calibration=True, kernels=ops, export_qdq=True
        )


def test_a_function_of_the_model_is_not_inlined_but_serves_as_the_float_model(g, tmp_path):
    nodes = [
        helper.make_node("Constant", [], ["half"], value_float=0.5),
        helper.make_node("Mul", ["a", "b"], ["both"]),
        helper.make_node("Mul", ["both", "half"], ["c"]),
    ]
    opsets = [helper.make_opsetid("", 19)]
    g.functions.append(
        helper.make_function("com.example", "Product", "ab", "c", nodes, opsets, ["gain"])
    )
    name = product(g, g.input(7, 9), g.input(7, 9))
    program = compiled(project := Project(g, tmp_path))
    assert any(
        op.name == "npu.kernel" for op in dx_com.ir.parse(project.module.read_bytes()).walk()
    )
    assert project.validate()[name] > 25
    assert sqnr(program.run(g.sample(0))[name], reference(*g.sample(0).values(), 0.5)) > 25


def test_what_goes_wrong_in_python_comes_out_as_it_is(g, tmp_path):
    product(g, g.input(7, 9), g.input(7, 9))
    project = Project(g, tmp_path)

    def attempt(kernel, reference, op="com.example.Product"):
        ops = [kernel.as_op(op, reference)]
        dx_com.compile(project.model, project.out, calibration_data=project.samples, kernels=ops)

    with pytest.raises(ZeroDivisionError):
        attempt(scaled_product, lambda a, b, gain: a if a.min() == 1 else 1 / 0)
    with pytest.raises(dx_com.KernelError, match="must take the attributes"):
        attempt(scaled_product, lambda a, b: a)
    with pytest.raises(dx_com.KernelError, match=r"^test_kernel_ops.py:\d+: .* reference gives"):
        attempt(scaled_product, lambda a, b, gain: a.T)
    with pytest.raises(dx_com.KernelError, match="gives reals"):
        attempt(scaled_product, lambda a, b, gain: a > b)
    with pytest.raises(dx_com.CompileError, match="empty result"):
        attempt(scaled_product, lambda a, b, gain: a[:0])
    with pytest.raises(dx_com.CompileError, match="write a kernel for it"):
        attempt(scaled_product, reference, "com.example.Produkt")
    assert not project.out.exists()


def test_a_standard_op_has_its_defaults_and_is_validated_against_onnx(g, tmp_path):
    seen = []

    @dx_com.kernel
    def unchanged(x, *, alpha):
        seen.append(alpha)
        out, core = npu.output(x.shape, np.uint8), npu.cores()[0]
        npu.copy(npu.convert(core.load(x), core.like(out)), out)

    g.Elu(g.Elu(g.input(7, 9)), alpha=2.0)
    project, ops = Project(g, tmp_path), [unchanged.as_op("Elu", lambda x, alpha: x)]
    program = dx_com.compile(
        project.model, project.out, calibration_data=project.samples, kernels=ops
    )
    assert set(map(repr, seen)) == {"1.0", "2.0"}
    assert program.validate(project.samples).outputs[0]["sqnr_db"] < 20


def test_arithmetic_on_shapes_is_not_the_kernels(g, tmp_path):
    x = g.input(6, 8)
    g.Reshape(g.Mul(x, x), g.Mul(g.Shape(x), np.array([1, 1], np.int64)))
    project, ops = Project(g, tmp_path), [scaled_product.as_op("Mul", lambda a, b: a * b, gain=1)]
    dx_com.compile(project.model, project.out, calibration_data=project.samples, kernels=ops)
    assert min(project.validate().values()) > 20
