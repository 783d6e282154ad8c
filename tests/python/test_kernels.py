import importlib
import inspect
import re
from itertools import pairwise

import dx_com
import numpy as np
import pytest
from dx_com import npu
from dx_com.layout import Layout
from harness import ROOT
from numpy.lib.stride_tricks import sliding_window_view

EXAMPLES = ROOT / "examples/kernels"


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module


def integers(*shape, dtype=np.int8):
    limits = np.iinfo(dtype)
    return np.random.default_rng(sum(shape)).integers(limits.min, limits.max, shape, dtype, True)


def on_one_core(compute, shape, storage, *inputs, **options):
    """`compute(*inputs, out)`, with all of them in SRAM."""

    @dx_com.kernel
    def kernel(*tensors):
        out, core = npu.output(shape, storage), npu.cores()[-1]
        npu.copy(compute(*map(core.load, tensors), core.like(out)), out)

    return kernel(*inputs, **options)


@pytest.mark.parametrize("target", ["m1", "tiny"])
@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.py")))
def test_each_example_checks_itself(example, capsys, name, target):
    example(name).main(target)
    assert re.match(rf"[\d,]+ cycles on {target}", capsys.readouterr().out)


def test_the_gemm_is_short_and_near_the_peak(example, capsys):
    assert len(inspect.getsourcelines(example("gemm").gemm.function)[0]) < 50
    example("gemm").main()
    assert float(re.search(r"([\d.]+)% of its MAC rate", capsys.readouterr().out)[1]) >= 80


def test_the_gemm_takes_ragged_edges(example):
    a, b, bias = integers(101, 77), integers(77, 45), integers(45)
    run = example("gemm").gemm(a, b, bias, scale=2**-10, rows=7, columns=16)
    expected = np.clip(a.astype(int) @ b / 1024 + bias, 0, 127)
    np.testing.assert_allclose(run.output, expected, atol=0.55)


def test_the_tutorial_shows_the_examples_own_lines():
    sources = "".join(path.read_text() for path in EXAMPLES.glob("*.py"))
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/kernel-tutorial.md").read_text(), re.S
    )
    quoted = [block for block in blocks if block.startswith("@dx_com.kernel")]
    assert len(quoted) >= 2 and quoted[0] in sources and quoted[-1] in sources
    names = {"dx_com": dx_com, "npu": npu, "np": np, "pairwise": pairwise}
    for block in blocks:
        exec(block, names)


@pytest.mark.parametrize(
    ("combine", "function"),
    {
        "add": np.add, "sub": np.subtract, "mul": np.multiply, "min": np.minimum,
        "max": np.maximum, "greater": np.greater, "equal": np.equal,
    }.items(),
)  # fmt: skip
def test_elementwise_integers_are_exact(combine, function):
    a, b = npu.Quantized(integers(5, 70, dtype=np.uint8), 1, 9), integers(5, 1, dtype=np.int16)
    run = on_one_core(lambda *it: npu.elementwise(combine, *it), (5, 70), np.int32, a, b)
    np.testing.assert_array_equal(run.output, function(a.real, b))


@pytest.mark.parametrize("combine", ["add", "min", "max", "argmax"])
def test_reductions_and_pools(combine):
    x = npu.Quantized(integers(6, 7, 20, dtype=np.uint8), 1, 100)
    function = getattr(np, combine.replace("add", "sum"))
    run = on_one_core(lambda *it: npu.reduce(combine, *it), (6, 7, 1), np.int32, x)
    np.testing.assert_array_equal(run.output, function(x.real, -1, keepdims=True))
    if combine != "argmax":
        run = on_one_core(
            lambda *it: npu.pool(combine, *it, (2, 3), stride=(2, 1)), (3, 5, 20), np.int32, x
        )
        windows = sliding_window_view(x.real, (2, 3), (0, 1))[::2]
        np.testing.assert_array_equal(run.output, function(windows, (-2, -1)))


@pytest.mark.parametrize("inputs", [4, 1])
def test_a_padded_convolution(inputs):
    x, weights = npu.Quantized(integers(6, 7, 4, dtype=np.uint8), 1, 31), integers(4, 3, 3, inputs)
    run = on_one_core(lambda *it: npu.conv(*it, pad=(1, 1)), (6, 7, 4), np.int32, x, weights)
    windows = sliding_window_view(np.pad(x.real, [(1, 1), (1, 1), (0, 0)]), (3, 3), (0, 1))
    formula = "yxcij,oijc->yxo" if inputs > 1 else "yxoij,oijc->yxo"
    np.testing.assert_array_equal(run.output, np.einsum(formula, windows, weights))


def test_partial_sums_constants_scratch_and_a_transpose():
    a, b = integers(9, 40), integers(40, 12)

    @dx_com.kernel
    def kernel(x):
        out, (first, second, _) = npu.output((12, 9), np.int32), npu.cores()
        weights, spilled = npu.constant(b), npu.dram((9, 12), np.int32)
        sums = first.sram((9, 12), np.int32)
        npu.matmul(first.load(x[:, :30]), first.load(weights[:30]), sums, raw=True)
        npu.copy(sums, spilled)
        sums = second.load(spilled)
        npu.matmul(second.load(x[:, 30:]), second.load(weights[30:]), sums, partial=sums)
        npu.copy(npu.transpose(first.load(sums), first.like(out)), out)

    np.testing.assert_array_equal(kernel(a).output, (a.astype(int) @ b).T)


def test_an_output_stage_in_reals():
    random = np.random.default_rng(0)
    x, addend = (npu.Quantized.of(random.normal(size=shape)) for shape in [(30, 8), 8])
    scale, wanted = random.normal(size=8), npu.Encoding.covering(-1, 1)

    def compute(x, addend, out):
        return npu.convert(x, out, scale=scale, bias=0.5, add=addend, activation=lambda v: v.tanh())

    run = on_one_core(compute, (30, 8), np.int8, x, addend, output=wanted)
    assert run.result.encoding == wanted
    np.testing.assert_allclose(
        run.result.real, np.tanh(x.real * scale + 0.5 + addend.real), atol=1e-3
    )


def test_views_pick_what_numpys_do():
    x = integers(6, 8, 10)
    views = [
        lambda t: t[1, 2:7:2],
        lambda t: t[-1].T,
        lambda t: t.transpose(2, 0, 1)[:, ::3, -1],
        lambda t: t.reshape(4, -1)[1:, :50],
    ]
    for view in views:
        run = dx_com.kernel(lambda t, view=view: through_sram(view(t)))(x)
        np.testing.assert_array_equal(run.output, view(x))
    run = dx_com.kernel(lambda t: through_sram(t.view(Layout((4, 3), (1, 11)), 2)))(x)
    np.testing.assert_array_equal(run.output, x.ravel()[2 + np.arange(4)[:, None] + [0, 11, 22]])


def through_sram(x):
    npu.copy(npu.cores()[0].load(x), npu.output(x.shape, x.encoding))


def test_a_multicast_finds_one_address_among_unlike_buffers():
    @dx_com.kernel
    def kernel(x):
        out, cores = npu.output((3, 2, 500), np.int8), npu.cores()
        own = [core.load(x[: 100 + 200 * core.number]) for core in cores]
        shared = [core.like(x) for core in cores]
        npu.copy(x, *shared)
        for core, part, whole in zip(cores, own, shared, strict=True):
            npu.copy(whole, out[core.number, 0])
            npu.copy(whole, out[core.number, 1])
            npu.copy(part, out[core.number, 1, : len(part)])

    run = kernel(x := integers(500))
    np.testing.assert_array_equal(run.output, np.broadcast_to(x, (3, 2, 500)))


def test_the_tuner_keeps_the_fastest_that_fits(example):
    add, x = example("vector_add").add, integers(50_000)
    cycles = {tile: add(x, x, target="tiny", tile=tile).cycles for tile in [64, 8192, 500]}
    best = add.tune(x, x, target="tiny", over={"tile": [50_000, *cycles]})
    assert best.cycles == min(cycles.values()) == add(x, x, target="tiny").cycles
    assert add(x[1:], x[1:], target="tiny").options == {}


def test_the_profiles_layers_are_the_kernels_lines(example):
    run = example("vector_add").add(integers(99), integers(99))
    assert [layer["name"] for layer in run.profile.layers] == [
        "vector_add.py:16",
        "vector_add.py:17",
    ]


def test_a_compiled_kernel_is_cached(example, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("DX_COM_CACHE_MB")
    add, x = example("vector_add").add, integers(99)
    for tile, entries in [(8, 1), (8, 1), (9, 2)]:
        np.testing.assert_array_equal(add(x, x, tile=tile).output, x.astype(int) * 2)
        assert len(list(tmp_path.glob("dx_com/*"))) == entries


def overflowing(x, out, core):
    first = core.load(x)
    second = core.sram((200, 300), np.int8)  # here
    npu.convert(first[0, :1], second)
    npu.copy(first, out)


def five_axes(x, out, core):
    core.load(x.reshape(2, 3, 4, 5, -1).T)  # here


def unwritten(x, out, core):
    own = core.like(x)
    npu.copy(x[1:], own[1:])
    npu.copy(own, out)  # here


def across_cores(x, out, core):
    npu.convert(core.load(x), npu.cores()[1].like(x))  # here


def onto_an_input(x, out, core):
    npu.copy(core.load(x), x)  # here


def outside(x, out, core):
    core.load(x.view(Layout(10), 11_995))  # here


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (overflowing, r"no 60000 bytes of the 65536 .*\n +12,000 bytes from test_kernels.py:\d+"),
        (five_axes, "the DMA cannot express"),
        (unwritten, r"read before it is written\n.*element 0 of the buffer from test_kernels.py"),
        (across_cores, "not in this core's SRAM"),
        (onto_an_input, "cannot be written"),
        (outside, "leaves its buffer"),
    ],
)
def test_errors_start_with_the_authors_line(body, text):
    lines, first = inspect.getsourcelines(body)
    line = first + next(index for index, it in enumerate(lines) if "# here" in it)
    kernel = dx_com.kernel(lambda x: body(x, npu.output(x.shape, np.int8), npu.cores()[0]))
    with pytest.raises(dx_com.KernelError, match=rf"(?s)^test_kernels.py:{line}: .*{text}"):
        kernel(integers(120, 100), target="tiny" if body is overflowing else "m1")


def test_a_half_written_output_and_float_inputs_are_refused():
    kernel = dx_com.kernel(
        lambda x: npu.copy(npu.cores()[0].load(x), npu.output((9,), np.int8)[:4])
    )
    with pytest.raises(dx_com.KernelError, match=r"(?s)output.*element 4"):
        kernel(integers(4))
    with pytest.raises(dx_com.InputError, match="Quantized"):
        kernel(np.ones(4))


@pytest.mark.parametrize(
    ("mistake", "text"),
    [
        (lambda x, y: npu.convert(x, y, scale=np.arange(8)[:, None]), "along the last axis"),
        (lambda x, y: npu.convert(x, y, bias=x), "give a tensor as add"),
        (lambda x, y: npu.convert(x, y, activation=lambda v: v * (v != 0)), "cannot compare"),
        (lambda x, y: npu.elementwise("mul", x, 2, y), "takes a tensor"),
        (lambda x, y: npu.elementwise("sub", x, x[:1], x), "would overwrite"),
        (lambda x, y: npu.matmul(x, x, x), "would overwrite"),
        (lambda x, y: npu.copy(x[:7], x[1:]), "would overwrite"),
        (lambda x, y: npu.Core(-1, 3).like(x), "no buffer"),
        (lambda x, y: npu.cores()[0].sram((8 / 2,), "i1"), "tuple of integers"),
        (lambda x, y: npu.reduce("add", x, y[:1].broadcast_to((0, 8))), "does not broadcast"),
        (lambda x, y: npu.constant(np.arange(3, dtype=np.int64)), "64 bits"),
        (lambda x, y: x.crop((-1, 8)), "does not hold"),
        (lambda x, y: npu.pool("max", x, y, 2), "pairs"),
        (lambda x, y: npu.pool("max", x, y, (1, 2), stride=(1, 9)), "outside the image"),
    ],
)
def test_mistakes_that_would_give_wrong_values_are_refused(mistake, text):
    with pytest.raises(dx_com.KernelError, match=rf"(?s)^test_kernels.py:\d+: .*{text}"):
        on_one_core(mistake, (8, 8), np.int8, integers(8, 8))


def test_a_tensor_does_not_outlive_its_call():
    kept = []

    def keeping(x, out):
        kept.append(x)
        return npu.convert(kept[0], out)

    on_one_core(keeping, (8,), np.int8, integers(8), output=np.int16)
    with pytest.raises(dx_com.KernelError, match="another call"):
        on_one_core(keeping, (8,), np.int8, integers(8))


def test_partial_sums_keep_their_range_and_their_scale():
    def split(a, b, out, first_scale=1):
        sums = npu.cores()[-1].sram(out.shape, np.int32)
        first = a[:, :32].read_as(npu.Encoding(np.int8, first_scale))
        sums = npu.matmul(first, b[:32], sums, raw=True)
        return npu.matmul(
            a[:, 32:], b[32:], out, partial=sums, scale=5e-5, activation=lambda x: x * x.sigmoid()
        )

    a, b, steps = integers(32, 64), integers(64, 31), npu.Encoding(np.int8, 0.05)
    x = a.astype(int) @ b * 5e-5
    wanted = np.minimum(x / (1 + np.exp(-x)), 127 * 0.05)
    np.testing.assert_allclose(
        on_one_core(split, x.shape, steps, a, b).result.real, wanted, atol=0.03
    )
    with pytest.raises(dx_com.KernelError, match="another scale"):
        on_one_core(lambda *tensors: split(*tensors, 2), x.shape, steps, a, b)


def test_a_table_that_misses_the_activations_shape_is_refused():
    def silu(**stage):
        def compute(x, out):
            return npu.convert(x, out, scale=1e-3, activation=lambda v: v * v.sigmoid(), **stage)

        return on_one_core(compute, (1,), npu.Encoding(np.int16, 1e-2), np.array([-1280], np.int32))

    with pytest.raises(dx_com.KernelError, match="within="):
        silu()
    np.testing.assert_allclose(silu(within=(-9000, 9000)).result.real, -0.278, atol=0.01)
