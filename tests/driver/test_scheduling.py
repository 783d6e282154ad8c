"""Schedules are exact, and their cycles and traffic are what the design promises.

Cycles are modelled, so these bounds hold on any machine.
"""

import math
import re

import numpy as np
import pytest
from harness import Graph, Project, floats, ints, run

GOALS = ["latency", "throughput"]
PLAIN = ["--precision", "int8", "--bare_calibration", "--calibration_method", "minmax"]
SAME = {"pads": [1] * 4}


def schedule(g, folder, *flags):
    project = Project(g, folder)
    summary = project.compile(*PLAIN, *flags)
    project.assert_matches(15)
    return summary


def write_target(path, cores, sram_bytes, side=16):
    path.write_text(
        f'name: "trial" cores: {cores} clock_mhz: 500 matrix_inputs: {side} matrix_outputs: {side} '
        f"vector_lanes: {side} sram_bytes: {sram_bytes} dram_bytes: 268435456 "
        'dram_bytes_per_cycle: 16 dram_latency: 50 dram_burst_bytes: 32 register_map_of: "m1"'
    )
    return path


@pytest.mark.parametrize("goal", GOALS)
def test_tensors_larger_than_sram_never_reach_dram(g, tmp_path, goal):
    wide = g.Relu(g.conv(g.input(1, 4, 256, 256), 128, 4, 1, 1))
    for _ in range(2):
        wide = g.Relu(g.conv(wide, 128, 1, 3, 3, group=128, **SAME))
    g.conv(wide, 2, 128, 1, 1)
    summary = schedule(g, tmp_path, "--optimize", goal)
    # Each wide tensor has 8 MiB. The input and the 16-bit output have half a MiB together.
    assert summary["frames"] == (3 if goal == "throughput" else 1)
    assert summary["dram_bytes"] < 1.5 * summary["frames"] * 2**19


@pytest.mark.parametrize("goal", GOALS)
def test_weights_are_read_once_and_behind_the_arithmetic(g, tmp_path, goal):
    x = g.input(1, 192, 24, 24)
    for _ in range(8):
        x = g.Relu(g.conv(x, 192, 192, 3, 3, **SAME))
    summary = schedule(g, tmp_path, "--optimize", goal)
    ports = 3 * 192 * 24 * 24 * summary["frames"]
    assert summary["dram_bytes"] < 1.05 * (8 * 192 * 192 * 9 + ports)
    assert summary["mac_utilization"] > 0.8


def test_tiles_that_fill_sram_still_load_behind_the_arithmetic(g, tmp_path):
    x = g.Relu(g.conv(g.input(1, 1, 64, 224), 64, 1, 5, 5, pads=[2] * 4))
    g.conv(g.Relu(g.conv(x, 64, 64, 3, 3, **SAME)), 32, 64, 3, 3, **SAME)
    assert schedule(g, tmp_path, "--target", "tiny")["mac_utilization"] > 0.88


def test_a_deep_product_cuts_its_sum_and_not_its_columns(g, tmp_path):
    x = g.input(1, 197, 3072)
    g.Add(g.MatMul(x, g.weights(3072, 256)), g.input(1, 197, 256))
    assert schedule(g, tmp_path, "--target", "tiny")["mac_utilization"] > 0.3


def test_few_pixels_are_split_by_channels(g, tmp_path):
    x = g.input(1, 384, 7, 7)
    g.conv(x, 384, 384, 1, 1)
    project = Project(g, tmp_path)
    project.compile(*PLAIN)
    listing = run("inspect", project.program, "--disassemble").stdout
    products = [line for line in listing.splitlines() if "matrix.dense" in line]
    assert len(products) == 3
    assert all("(1,7,7,128)" in line for line in products)


def test_the_vector_engine_works_beside_the_matrix_engine(g, tmp_path):
    x = g.input(1, 64, 64, 64)
    for _ in range(6):
        x = g.MaxPool(g.conv(x, 64, 64, 3, 3, **SAME), kernel_shape=[3, 3], **SAME)
    matrix, vector = 6 * 9 * 64 * 64, 6 * 6 * 64 * 64
    assert schedule(g, tmp_path, "--optimize", "throughput")["cycles"] < matrix + vector * 0.7


@pytest.mark.parametrize(
    ("channels", "weights", "attributes", "passes"),
    [
        (3, (64, 3, 7, 7), {"strides": [2, 2], "pads": [3] * 4}, 7 / 4),
        (3, (16, 3, 3, 3), {"pads": [0, 2, 1, 0]}, 3),
        (16, (16, 16, 3, 3), SAME, 3),
        (16, (16, 1, 3, 3), {"group": 16, **SAME}, 1),
        (16, (16, 4, 3, 3), {"group": 4, **SAME}, 3),
    ],
)
def test_thin_layers_beat_their_plain_mapping(g, tmp_path, channels, weights, attributes, passes):
    """`passes` is what the layer takes as written, for each pixel of its input."""
    scales = floats(np.geomspace(1, 4, channels)).reshape(-1, 1, 1)
    x = g.feed(g.normal(4, 1, channels, 160, 160) * scales + scales)
    layers = 6 if weights[0] == channels else 1
    for _ in range(layers):
        x = g.conv(x, *weights, **attributes)
    g.MaxPool(x, kernel_shape=[1, 1], strides=[3, 3])
    project = Project(g, tmp_path)
    project.compile("--precision", "int8", "--optimize", "throughput")
    project.assert_matches(20)
    assert matrix_cycles(project) < 0.7 * layers * passes * 160 * 160


def test_any_width_is_packed(tmp_path):
    def cycles(length):
        g = Graph()
        x = g.input(1, 4, length)
        for _ in range(4):
            x = g.conv(x, 4, 4, 5, pads=[2, 2])
        return schedule(g, tmp_path / str(length), "--target", "v3")["cycles"]

    assert cycles(16001) < 1.3 * cycles(16000)


def test_packed_windows_that_lie_in_the_padding(g, tmp_path):
    x = g.input(1, 2, 40, 61)
    g.conv(x, 3, 2, 3, 3, pads=[1, 30, 1, 41])
    g.conv(x, 5, 2, 1, 1, strides=[1, 2], pads=[0, 0, 0, 23])
    g.conv(g.input(1, 6, 60, 70), 6, 1, 3, 3, group=6, dilations=[1, 4], pads=[1, 9, 1, 30])
    Project(g, tmp_path).check_programs(flags=["--precision", "int8"])


def test_packing_never_keeps_a_layer_from_fitting(g, tmp_path):
    g.conv(g.input(1, 24, 65, 65), 24, 1, 3, 3, group=24, dilations=[18, 18], pads=[18] * 4)
    assert schedule(g, tmp_path, "--target", "tiny")["host_ops"] == 0


def matrix_cycles(project):
    """Of the first core."""
    listing = run("inspect", project.program, "--disassemble").stdout
    spans = re.findall(r"^core 0 .* cycles (\d+)-(\d+) matrix", listing, re.MULTILINE)
    assert spans
    return sum(int(end) - int(start) for start, end in spans)


def test_a_cascade_of_concatenations_moves_nothing(g, tmp_path):
    x = g.Relu(g.conv(g.input(1, 64, 16, 16), 128, 64, 1, 1))
    halves = g.Split(x, ints(64, 64), axis=1, results=2)
    x = g.Concat(*halves, g.Relu(g.conv(halves[1], 64, 64, 3, 3, **SAME)), axis=1)
    x = g.Concat(x, g.Relu(g.conv(x, 64, 192, 1, 1)), axis=1)
    g.conv(x, 64, 256, 1, 1)
    project = Project(g, tmp_path)
    project.compile("--precision", "int8", "--target", "v3")
    project.assert_matches(20)
    assert "vector." not in run("inspect", project.program, "--disassemble").stdout


def test_a_full_hd_frame(g, tmp_path):
    x = g.conv(g.input(1, 1, 1080, 1920), 8, 1, 3, 3, strides=[2, 2], **SAME)
    g.conv(g.Add(x, g.conv(g.Relu(x), 8, 8, 3, 3, **SAME)), 2, 8, 3, 3, strides=[2, 2])
    Project(g, tmp_path).check_programs(20, flags=["--precision", "int8"])


def test_an_unknown_goal_is_refused(g, tmp_path):
    g.Relu(g.input(4))
    project = Project(g, tmp_path)
    assert "--optimize" in run(*project.compiling("--optimize", "power"), status=2).stderr


class Network:
    """A random network of images, large enough to be cut on a small target."""

    def __init__(self, seed):
        self.g = Graph(seed=seed)
        self.pick = lambda *choices: choices[self.g.random.integers(len(choices))]
        shape = (
            self.pick(1, 1, 1, 2),
            self.pick(1, 3, 8),
            self.pick(17, 32, 60),
            self.pick(9, 40, 61),
        )
        self.tensors = [(self.g.input(*shape), shape[1:])]
        steps = [self.conv, self.conv, self.depthwise, self.pool, self.join, self.split, self.gate]
        self.conv(*self.tensors[0])
        for _ in range(self.pick(4, 8, 14)):
            self.pick(*steps, self.enlarge)(
                *self.pick(*self.tensors[-2:], self.pick(*self.tensors))
            )

    def window(self, shape):
        side, step = self.pick(1, 3, 3, 5), self.pick(1, 1, 2) if min(shape[1:]) > 4 else 1
        size = tuple(-(-n // step) for n in shape[1:])
        return side, {"strides": [step] * 2, "pads": [side // 2] * 4}, size

    def partners(self, name, matches):
        return [(other, shape) for other, shape in self.tensors if other != name and matches(shape)]

    def conv(self, x, shape):
        side, attributes, size = self.window(shape)
        channels = self.pick(2, 4, 8, 12, 16, 40, 96)
        groups = math.gcd(channels, shape[0], self.pick(1, 1, 4, 96))
        y = self.g.conv(x, channels, shape[0] // groups, side, side, group=groups, **attributes)
        for other, _ in self.partners(y, lambda it: it == (channels, *size))[:1]:
            y = self.g.Add(y, other)
        self.tensors.append((self.g.LeakyRelu(y, alpha=0.3), (channels, *size)))

    def depthwise(self, x, shape):
        side, attributes, size = self.window(shape)
        y = self.g.conv(x, shape[0], 1, side, side, group=shape[0], **attributes)
        self.tensors.append((y, (shape[0], *size)))

    def pool(self, x, shape):
        side, attributes, size = self.window(shape)
        op = self.pick(self.g.MaxPool, self.g.AveragePool)
        self.tensors.append((op(x, kernel_shape=[side] * 2, **attributes), (shape[0], *size)))

    def join(self, x, shape):
        parts = [(x, shape), *self.partners(x, lambda it: it[1:] == shape[1:])[-2:]]
        y = self.g.Concat(*(name for name, _ in parts), axis=1)
        self.tensors.append((y, (sum(it[0] for _, it in parts), *shape[1:])))

    def split(self, x, shape):
        sizes = [shape[0] // 2, shape[0] - shape[0] // 2]
        if shape[0] > 1:
            parts = self.g.Split(x, ints(*sizes), axis=1, results=2)
            self.tensors += [(y, (n, *shape[1:])) for y, n in zip(parts, sizes, strict=True)]

    def gate(self, x, shape):
        mean = self.g.conv(self.g.GlobalAveragePool(x), shape[0], shape[0], 1, 1)
        self.tensors.append((self.g.Mul(x, self.g.Sigmoid(mean)), shape))

    def enlarge(self, x, shape):
        if shape[1] * shape[2] < 1500:
            y = self.g.Resize(x, None, floats([1, 1, 2, 2]), mode=self.pick("nearest", "linear"))
            self.tensors.append((y, (shape[0], 2 * shape[1], 2 * shape[2])))


def check_network(seed, folder):
    network = Network(seed)
    pick = network.pick
    project = Project(network.g, folder)
    target = write_target(
        folder / "t.textproto", pick(1, 2, 3, 4, 16), 2 ** pick(15, 15, 16, 17, 19), pick(8, 16, 64)
    )
    for goal in GOALS:
        project.compile(
            "--target",
            target,
            "--optimize",
            goal,
            "--opt_level",
            pick(0, 1),
            "--precision",
            pick("int8", "int8", "int16"),
        )
        project.assert_matches(10)


@pytest.mark.parametrize("seed", range(24))
def test_random_networks_on_random_targets(seed, tmp_path):
    check_network(seed, tmp_path)
