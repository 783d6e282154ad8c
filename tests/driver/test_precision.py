"""Mixed precision, compile's check of its result, and the methods together."""

import json
import re

import numpy as np
import pytest
from harness import Graph, Project, floats, run


@pytest.fixture
def deep(g, tmp_path):
    x = g.input(1, 8, 32, 32)
    for _ in range(6):
        x = g.Relu(g.conv(x, 8, 8, 3, 3, pads=[1] * 4))
    return Project(g, tmp_path)


@pytest.fixture
def fragile(g, tmp_path):
    """Its answer is the small difference of two large channels of 'narrow'."""
    x = g.Conv(g.input(1, 2, 64, 64), floats([[1, 0], [1, 0.01]])[..., None, None], name="narrow")
    g.Conv(x, floats([[100, -100]])[..., None, None])
    return Project(g, tmp_path)


def decibels(summary):
    return min(output["sqnr_db"] for output in summary["outputs"])


@pytest.mark.parametrize("target", ["m1", "tiny"])
def test_more_budget_buys_accuracy_and_is_kept(target, deep):
    plain = deep.compile("--target", target, "--precision", "int8")
    assert plain["int16_mac_share"] == 0
    results = [plain]
    for budget, flags in [(10, []), (50, ["--precision_budget", "50%"])]:
        results.append(deep.compile("--target", target, *flags))
        assert results[-1]["cycles"] <= plain["cycles"] * (1 + budget / 100)
    results.append(deep.compile("--target", target, "--precision", "int16"))
    assert results[-1]["int16_mac_share"] == 1
    assert decibels(plain) <= decibels(results[1]) < decibels(results[2]) < decibels(results[3])
    deep.assert_matches(55)


def test_the_budget_gives_way_to_an_unusable_output(fragile):
    flags = "--calibration_data", fragile.samples, "--precision_budget", 2, "--json"
    result = run(*fragile.compiling(*flags))
    assert "within the budget of 2% more cycles" in result.stderr
    summary = json.loads(result.stdout)
    assert decibels(summary) > 15 and summary["precision_cycles_percent"] > 2


@pytest.mark.parametrize(
    "flags, remedy",
    [
        (["--precision", "int8"], "--precision auto"),
        (["--opt_level", "0"], "--opt_level 1"),
        (["--bare_calibration"], "leaving out --bare_calibration"),
    ],
)
def test_a_poor_result_names_its_layers_and_a_remedy(flags, remedy, fragile):
    result = run(*fragile.compiling("--calibration_data", fragile.samples, *flags))
    assert re.search(r"warning: .* has only .* dB", result.stderr)
    assert "'narrow'" in result.stderr and f"fix: try {remedy}" in result.stderr


def test_the_check_agrees_with_validate(deep):
    result = run(*deep.compiling("--calibration_data", deep.samples, "--json"))
    assert result.stderr == ""
    assert [decibels(json.loads(result.stdout))] == pytest.approx(
        [*deep.validate().values()], abs=0.01
    )


def test_int8_narrows_the_operands_of_attention_and_of_whole_numbers(g, tmp_path):
    x = g.LayerNormalization(g.input(1, 12, 16), floats([1] * 16))
    weights = g.Softmax(g.MatMul(x, g.Transpose(g.Mul(x, 0.2), perm=[0, 2, 1])))
    g.outputs.append(weights)
    g.MatMul(weights, x)
    g.MatMul(g.Cast(g.integers(1, 16, high=5000), to=1), g.normal(16, 4))
    project = Project(g, tmp_path)
    assert project.compile("--precision", "int8")["int16_mac_share"] == 0
    project.assert_matches(25)


def test_the_method_of_a_config_is_only_a_start(deep):
    programs = set()
    for method in ["minmax", "ema", "mse"]:
        deep.compile("--calibration_method", method)
        programs.add(deep.program.read_bytes())
    assert len(programs) == 1
    assert decibels(deep.compile()) > decibels(deep.compile("--bare_calibration")) + 1


def test_a_budget_asks_for_mixed_precision_at_level_0(deep):
    assert deep.compile("--opt_level", 0)["int16_mac_share"] == 0
    assert deep.compile("--opt_level", 0, "--precision_budget", 50)["int16_mac_share"] > 0


def test_enhanced_scheme_selects_level_1(deep):
    config = deep.folder / "config.json"
    config.write_text('{"enhanced_scheme": {"DXQ-P1": true}}')
    assert deep.compile("-c", config, "--opt_level", 0) == deep.compile()
    assert deep.compile("--opt_level", 0) != deep.compile()


def smooth_images(g):
    """Neighbouring pixels alike, a mean away from zero, and channels of unlike sizes."""
    rough = g.normal(4, 1, 4, 8, 8).repeat(4, -1).repeat(4, -2)
    return g.feed(floats(rough + 0.1 * g.normal(*rough.shape) + 2))


@pytest.mark.parametrize(
    "method, others", [("bias", "rounding"), ("rounding", ""), ("channels", "")]
)
def test_each_method_pays(method, others, g, tmp_path):
    gains = floats(np.logspace(-1, 1, 16))[:, None, None]
    x = g.Conv(smooth_images(g), g.weights(16, 4, 3, 3) * gains[..., None], name="first")
    weights = g.weights(8, 16, 3, 3) / gains
    # One large weight leaves the others few steps.
    weights[:, 0, 0, 0] *= 20
    g.Conv(x, weights)
    project = Project(g, tmp_path)
    scores = [
        decibels(project.compile("--precision", "int8", "--skip_methods", skipped))
        for skipped in (f"{others},{method}", f"{others},")
    ]
    assert scores[1] > scores[0] + 1


def test_a_flat_region_is_exact(g, tmp_path):
    x = g.integers(1, 3, 32, 32, high=256, dtype=np.uint8)
    g.samples[x][..., :12, :] = 114
    inner = g.Relu(g.Conv(g.Cast(x, to=1), np.abs(g.weights(8, 3, 1, 1))))
    g.Conv(inner, floats(np.ones((8, 1, 1, 1))), group=8)
    project = Project(g, tmp_path)
    project.compile("--precision", "int8")
    _, actual, expected = project.compare(project.program)[0]
    errors = np.abs(actual - expected)
    assert errors[..., :12, :].mean() < errors[..., 12:, :].mean() / 10


@pytest.mark.parametrize("precision", ["int8", "auto", "int16"])
def test_a_far_channel_leaves_the_others_their_table(precision, g, tmp_path):
    gains = floats([300] + [0.1] * 7)[:, None, None]
    x = g.Conv(g.input(1, 4, 16, 16), g.weights(8, 4, 1, 1) * gains[..., None])
    g.Conv(g.Mul(x, g.Sigmoid(x)), g.weights(4, 8, 1, 1) / gains)
    project = Project(g, tmp_path)
    project.compile("--precision", precision)
    project.assert_matches(30)


STAGES = {
    "conv": lambda g, x: g.conv(x, 4, 2, 3, 3, pads=[1, 0, 1, 2], strides=[1, 2]),
    "groups": lambda g, x: g.conv(
        g.conv(x, 4, 1, 2, 2, group=2), 4, 1, 1, 2, group=4, dilations=[1, 2]
    ),
    "pools": lambda g, x: g.AveragePool(
        g.MaxPool(g.MaxPool(x, kernel_shape=[1, 2]), kernel_shape=[1, 2]), kernel_shape=[2, 1]
    ),
    "gate": lambda g, x: g.Mul(g.Tanh(x), g.Sigmoid(g.GlobalAveragePool(x))),
    "attention": lambda g, x: g.MatMul(
        g.Softmax(g.MatMul(x, g.Transpose(x, perm=[0, 1, 3, 2]))), x
    ),
    "norm": lambda g, x: g.LayerNormalization(x, g.normal(4)),
    "resize": lambda g, x: g.Resize(x, None, floats([1, 1, 2, 2]), mode="linear"),
    "parts": lambda g, x: g.Concat(g.Max(x, g.normal(4)), g.Gather(x, [1, 1], axis=1), axis=1),
    "choice": lambda g, x: g.Where(np.array([True, False, False, True]), x, g.ReduceMax(x, [3])),
}


@pytest.mark.parametrize("stage", STAGES)
def test_sensitivities_are_squared_gradients(stage, tmp_path):
    g = Graph()
    x = g.input(1, 16)
    g.samples[x][:] = g.samples[x][0]
    flat = g.Flatten(STAGES[stage](g, g.Reshape(x, [1, 2, 2, 4])))
    length = g.expected(g.sample(0))[flat].size
    name = g.MatMul(flat, g.normal(length, 1))
    Project(g, tmp_path).compile("--dump_ir", tmp_path / "ir")
    [dump] = (tmp_path / "ir").glob("*sensitivity.mlir")
    measured = json.loads(re.search(r"sensitivity = dense<(\[.*?\])>", dump.read_text())[1])

    reference = g.reference()

    def at(change):
        return reference({x: floats(g.samples[x][0] + change)})[name].item()

    slopes = np.array([(at(step) - at(-step)) / 2e-3 for step in 1e-3 * np.eye(16)]) / abs(at(0))
    np.testing.assert_allclose(np.sqrt(measured), np.abs(slopes), atol=0.02 * np.abs(slopes).max())
