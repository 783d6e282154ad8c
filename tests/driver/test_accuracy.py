"""Models that quantizers are known to ruin, with default flags and on samples that are held out."""

import numpy as np
import pytest
from harness import SAMPLES, Graph, Project, floats, report, run, sqnr

CALIBRATION = 32


class HeldOut(Project):
    """`inputs` has all samples of each input. The first few are tested, and the rest calibrate."""

    def __init__(self, graph, folder, inputs):
        super().__init__(graph, folder)
        self.calibration = folder / "calibration.npz"
        np.savez(self.calibration, **{n: np.concatenate(x[SAMPLES:]) for n, x in inputs.items()})

    def build(self, *flags):
        return run(*self.compiling("--calibration_data", self.calibration, *flags))

    def outputs(self):
        """For each output, what the program and what the float model give on all test samples."""
        results = self.results(self.program)
        return [
            tuple(
                np.concatenate([sample[name] for sample in side])
                for side in (results, self.expected)
            )
            for name in self.graph.output_names()
        ]


@pytest.fixture
def inputs():
    return {}


@pytest.fixture
def feed(g, inputs):
    def add(samples):
        name = g.feed(floats(samples[:SAMPLES]))
        inputs[name] = floats(samples)
        return name

    return add


@pytest.fixture
def noise(g):
    return lambda *shape: g.normal(SAMPLES + CALIBRATION, *shape)


@pytest.fixture
def built(g, tmp_path, inputs):
    def build(*flags):
        project = HeldOut(g, tmp_path, inputs)
        project.messages = project.build(*flags).stderr
        return project

    return build


def cosine(a, b):
    return np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize("axis", [1, 2])
def test_scores_beside_boxes(axis, g, feed, noise, built):
    a, b = (g.Sigmoid(feed(noise(1, 4, 100, 2))) for _ in range(2))
    g.Concat(g.Mul(a, 640.0), b, axis=axis)
    project = built()
    [(actual, expected)] = project.outputs()
    assert np.abs(np.split(actual - expected, 2, axis)[1]).max() < 1e-3
    [output] = report(*project.compiling("--calibration_data", project.calibration))["outputs"]
    assert [part["sqnr_db"] > 60 for part in output["parts"]] == [True, True]


@pytest.mark.parametrize("flags", [[], ["--precision", "int8"], ["--opt_level", "0"]])
def test_depthwise_gains_with_hard_swish_and_a_gate(flags, g, feed, noise, built):
    gains = floats(np.logspace(-2, 2, 16))
    filters = g.weights(16, 1, 3, 3) * gains[:, None, None, None]
    x = g.HardSwish(g.Conv(feed(noise(1, 16, 8, 8)), filters, group=16, pads=[1] * 4))
    undone = [g.weights(16, 16, 1, 1) / gains[:, None, None] for _ in range(2)]
    gate = g.HardSigmoid(g.Conv(g.GlobalAveragePool(x), undone[0]))
    g.Conv(g.Mul(x, gate), undone[1])
    [(actual, expected)] = built(*flags).outputs()
    assert sqnr(actual, expected) > 20


def test_an_outlier_channel_around_a_norm(g, feed, noise, built):
    x = feed(noise(1, 16, 64) * ([100] + [1] * 63))
    g.Add(g.MatMul(g.LayerNormalization(x, floats([1] * 64)), g.weights(64, 64)), x)
    [(actual, expected)] = built().outputs()
    assert sqnr(actual[..., 1:], expected[..., 1:]) > 35


def test_shared_tensors_and_weights(g, feed, noise, built):
    x, weights, bias = feed(noise(1, 4, 8, 8)), g.weights(4, 4, 3, 3), g.normal(4)
    shared = g._name(weights), g._name(bias)
    t = g.Conv(x, *shared, pads=[1] * 4)
    g.outputs.append(t)
    g.Relu(t), g.Add(t, t), g.Conv(g.Mul(x, 10.0), *shared, pads=[1] * 4)
    outputs = built().outputs()
    assert outputs[0][0].min() < -1
    assert min(sqnr(*pair) for pair in outputs) > 30


def test_a_zero_filter_and_a_dead_tensor(g, feed, noise, built):
    x, weights = feed(noise(1, 4, 8, 8)), g.weights(4, 4, 3, 3)
    weights[2] = 0
    g.Conv(x, weights, floats([0, 0, 3, 0]), pads=[1] * 4)
    g.conv(g.Relu(g.Sub(x, 1000.0), name="dead"), 4, 4, 1, 1)
    project = built()
    assert "warning: 'dead' is zero in every sample" in project.messages
    first, second = project.outputs()
    assert first[0][:, 2] == pytest.approx(3, abs=1e-3)
    assert min(sqnr(*first), sqnr(*second)) > 30
    scales = np.concatenate(
        [port["scale"] for port in report("inspect", project.program)["outputs"]]
    )
    assert np.isfinite(scales).all() and scales.min() > 0


def test_black_images_get_a_warning(g, feed, noise, built):
    g.conv(g.Relu(g.conv(feed(0 * noise(1, 3, 8, 8)), 4, 3, 3, 3)), 4, 4, 1, 1)
    project = built()
    assert "warning: input 'x0' is constant in 32 of 32 samples" in project.messages
    assert sqnr(*project.outputs()[0]) > 30


def test_mostly_dead_channels_get_a_warning(g, feed, noise, built):
    x = g.Conv(feed(noise(1, 3, 8, 8)), g.weights(8, 3, 1, 1), floats([0] * 3 + [-100] * 5))
    g.conv(g.Relu(x), 4, 8, 1, 1)
    assert "5 of the activations' 8 channels are zero" in built().messages


@pytest.mark.parametrize("precision", ["int8", "auto", "int16"])
def test_a_bias_far_above_its_weights(precision, g, feed, noise, built):
    x = feed(np.abs(noise(1, 4, 8, 8)) * 40)
    g.Conv(x, floats(1e-7 * g.normal(2, 4, 1, 1)), floats([5, -4.5]))
    [(actual, expected)] = built("--precision", precision).outputs()
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_a_nan_in_a_sample_is_named(g, tmp_path):
    x = g.input(1, 4, 8, 8, name="image")
    g.samples[x][2, 0, 1, 3, 3] = np.nan
    g.conv(x, 4, 4, 3, 3)
    Project(g, tmp_path).assert_refused("2.npz", "image")


def test_a_mask_of_minus_infinity(g, feed, noise, built):
    mask = floats(np.triu(np.full((16, 16), -np.inf), 1))
    g.MatMul(g.Softmax(g.Add(feed(2 * noise(1, 16, 16)), mask)), feed(noise(1, 16, 8)))
    assert sqnr(*built().outputs()[0]) > 30


@pytest.mark.parametrize("flags", [[], ["--precision", "int8"], ["--opt_level", "0"]])
@pytest.mark.parametrize("layer", ["conv", "dense", "flattened"])
def test_sensors_that_differ_a_thousandfold(layer, flags, g, feed, noise, built):
    sizes = floats(np.logspace(0, 3, 6))
    if layer == "dense":
        x = g.MatMul(feed(noise(1, 6) * sizes), g.normal(6, 16) / sizes[:, None])
    else:
        x = feed(noise(1, 6, 32) * sizes[:, None])
        weights = g.weights(16, 6, 5 if layer == "conv" else 32) / sizes[:, None]
        x = (
            g.Conv(x, weights)
            if layer == "conv"
            else g.Gemm(g.Flatten(x), weights.reshape(16, -1), transB=1)
        )
    g.Tanh(g.Mul(x, 0.3))
    assert sqnr(*built(*flags).outputs()[0]) > 25


def test_regression_outputs_of_unlike_sizes(g, feed, noise, built):
    g.MatMul(feed(noise(1, 16)), g.normal(16, 3) * floats([1e5, 1, 1e-2]))
    [(actual, expected)] = built().outputs()
    assert min(sqnr(actual[:, c], expected[:, c]) for c in range(3)) > 25


def test_a_wide_input_keeps_room_for_a_channel_that_was_quiet(g, feed, noise, built):
    samples = noise(1, 32, 4)
    samples[SAMPLES:, ..., 0] /= 200
    g.Relu(feed(samples))
    assert sqnr(*built().outputs()[0]) > 70


def test_rounding_does_not_trust_a_few_sparse_samples(g, feed, noise, built):
    samples = 0.01 * noise(1, 64)
    # Each sample has one active feature, and those that are tested have others than the rest.
    samples[np.arange(len(samples)), 0, np.arange(len(samples))] = 1
    g.MatMul(feed(samples), floats(np.eye(64) + 0.02 * g.normal(64, 64)))
    flags = "--precision", "int8", "--skip_methods", "channels"
    assert sqnr(*built(*flags).outputs()[0]) > 28


def sounds(random, count, length):
    """Tones over a noise that falls with frequency, at loudnesses that span 30 dB."""
    spectra = np.fft.rfft(random.standard_normal((count, length)))
    hiss = np.fft.irfft(spectra / np.sqrt(1 + np.arange(spectra.shape[1]) / 20))
    tones = np.sin(random.uniform(0.05, 1.5, (count, 3, 1)) * np.arange(length)).sum(1)
    return (0.1 * tones * np.hanning(length) + 0.1 * hiss) * 10 ** random.uniform(
        -1.5, 0, (count, 1)
    )


def test_a_keyword_spotter_with_its_log_mel_front_end(g, feed, built):
    window, bins, bands = 128, 65, 20
    wave = feed(sounds(g.random, SAMPLES + CALIBRATION, 2048)[:, None, None])
    turns = 2 * np.pi * np.outer(np.arange(bins), np.arange(window)) / window
    real, imaginary = (
        g.Conv(wave, floats(part(turns) * np.hanning(window))[:, None], strides=[64])
        for part in (np.cos, np.sin)
    )
    power = g.Transpose(g.Add(g.Mul(real, real), g.Mul(imaginary, imaginary)), perm=[0, 2, 1])
    edges = np.geomspace(8, bins + 7, bands + 2) - 8
    mel = np.stack(
        [np.interp(np.arange(bins), edges[i : i + 3], [0, 1, 0]) for i in range(bands)], 1
    )
    features = g.Mul(g.Add(g.Log(g.Add(g.MatMul(power, floats(mel)), 1e-6)), 5.0), 0.3)
    x = g.Relu(g.conv(g.Unsqueeze(features, [1]), 16, 1, 5, 5, strides=[2, 2]))
    g.Gemm(g.Flatten(g.Relu(g.conv(x, 16, 16, 3, 3))), g.weights(12, 16 * 12 * 6), transB=1)
    [(actual, expected)] = built().outputs()
    assert cosine(actual, expected) > 0.99


def test_a_gru_whose_state_is_fed_back(tmp_path):
    g, size, steps = Graph(), 16, 500
    x, state = g.input(1, 1, 8, name="x"), g.input(1, 1, size, name="state")
    # The update gate keeps most of the state, so that a step changes it little.
    bias = floats([3] * size + [0] * 5 * size)[None]
    weights = g.weights(3 * size, 8)[None], g.weights(3 * size, size)[None]
    _, name = g.GRU(x, *weights, bias, None, state, hidden_size=size, results=2)
    reference = g.reference()

    def rollout(step, inputs):
        states = [np.zeros((1, 1, size), np.float32)]
        for value in inputs:
            states.append(step({"x": value, "state": states[-1]})[name])
        return np.stack(states)

    def simulate(feeds):
        np.savez(tmp_path / "step.npz", **feeds)
        return project.simulate(tmp_path / "step.npz")

    seen, unseen = (
        floats(g.normal(steps, 1, 1, 8) + np.sin(np.arange(steps) / 30)[:, None, None, None])
        for _ in range(2)
    )
    project = HeldOut(g, tmp_path, {"x": seen, "state": rollout(reference, seen)[:-1]})
    project.build()
    actual, expected = rollout(simulate, unseen), rollout(reference, unseen)
    assert sqnr(actual[-100:], expected[-100:]) > 35
