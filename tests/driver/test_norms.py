import pytest
from harness import Graph, Project, run, sqnr


def gain(g, *shape):
    return 1 + g.normal(*shape) / 4


def layer_norm_spelt_out(g, x, width):
    centred = g.Sub(x, g.ReduceMean(x, [-1]))
    deviation = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), [-1]), 1e-5))
    return g.Add(g.Mul(g.Div(centred, deviation), gain(g, width)), g.normal(width) / 4)


def layer_norm(g, x, width):
    return g.LayerNormalization(x, gain(g, width), g.normal(width) / 4)


def test_layer_and_rms_norms(check):
    g = Graph(opset=23)
    shape = (2, 3, 5, 24)
    x = g.input(*shape, mean=1)
    for axis in [-1, 2, 1]:
        g.LayerNormalization(x, gain(g, *shape[axis:]), g.normal(*shape[axis:]), axis=axis)
        g.RMSNormalization(x, gain(g, *shape[axis:]), axis=axis)
    g.LayerNormalization(x, gain(g, 24), epsilon=2.0)
    g.LayerNormalization(x, gain(g, 24), results=3)
    layer_norm(g, g.input(3, 5000), 5000)
    check(g)


def test_norms_over_channels(check):
    g = Graph(opset=21)
    for shape in [(2, 6, 30), (1, 6, 7, 5), (1, 6, 3, 4, 3)]:
        x = g.Add(g.input(*shape), g.normal(6, *[1] * (len(shape) - 2)))
        g.InstanceNormalization(x, gain(g, 6), g.normal(6))
        for groups in [1, 3]:
            g.GroupNormalization(x, gain(g, 6), g.normal(6), num_groups=groups)
    g.InstanceNormalization(g.conv(g.input(1, 3, 90, 80), 12, 3, 1, 1), gain(g, 12), g.normal(12))
    check(g)


def test_norms_without_weights(g, check):
    x = g.input(2, 7, 5, 6, mean=0.5)
    for axis in [1, -1]:
        g.LpNormalization(x, axis=axis, p=1)
        g.LpNormalization(x, axis=axis, p=2)
    g.MeanVarianceNormalization(x)
    g.MeanVarianceNormalization(x, axes=[2, 3])
    g.LRN(x, size=5)
    g.LRN(x, size=3, alpha=0.8, beta=0.5, bias=2.0)
    check(g)


def test_norms_spelt_out(g, check):
    x = g.input(1, 9, 32, mean=1)
    layer_norm_spelt_out(g, x, 32)
    root = g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), [-1]), 1e-6))
    g.Mul(gain(g, 32), g.Mul(x, g.Reciprocal(root)))
    g.Mul(g.Div(x, g.Sqrt(g.Add(g.ReduceMean(g.Mul(x, x), [-1]), 1e-6))), gain(g, 32))
    g.Div(x, g.Clip(g.ReduceL2(x, [-1]), 1e-12))
    check(g)


def test_chains_that_only_resemble_a_layer_norm(g, check):
    x = g.input(1, 12, 12, mean=1)
    centred = g.Sub(x, g.ReduceMean(x, [1]))
    g.Div(centred, g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), [2]), 0.1)))
    centred = g.Sub(x, g.ReduceMean(x, [2]))
    g.Div(centred, g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), [2]), 0.1)))
    check(g)


@pytest.mark.parametrize("norm", [layer_norm, layer_norm_spelt_out])
def test_quiet_and_constant_rows_beside_loud_ones(norm, g, check):
    # The quiet rows' variance is a sixty-fourth of the others', and 8 bits would lose it.
    x = g.exact(1, 12, 64)
    g.samples[x][:, :, 1:5] = g.samples[x][:, :, 1:5] * 2 // 1 / 16
    g.samples[x][:, :, 5] = 3
    norm(g, x, 64)
    check(g)


@pytest.mark.parametrize("norm", [layer_norm, layer_norm_spelt_out])
def test_an_outlier_channel_spares_the_others_or_is_reported(norm, g, tmp_path):
    x = g.input(1, 16, 64)
    g.samples[x][..., 0] *= 100
    g.Add(g.MatMul(norm(g, x, 64), g.weights(64, 64)), x)
    project = Project(g, tmp_path)
    project.check(floor=20)
    message = run(*project.compiling("--calibration_data", project.samples)).stderr
    # The outlier would hide any loss in the whole tensor's figure. 17 dB is a cosine of 0.99.
    worst = min(sqnr(a[..., 1:], b[..., 1:]) for _, a, b in project.compare(project.program))
    assert worst > 17 or "warning:" in message
