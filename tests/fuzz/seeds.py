"""Writes valid inputs for each reader to start from: python tests/fuzz/seeds.py FOLDER"""

import io
import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from google.protobuf import empty_pb2, unknown_fields

sys.path.insert(0, str(Path(__file__).parents[1] / "driver"))

from harness import ROOT, Graph, Project, ints, run
from test_onnx_nodes import CASES, Case

TARGET, STREAMS, WORDS = 2, 6, 1
STEPS = [
    {"resize": {"mode": "pad", "size": 8, "pad_location": "edge", "pad_value": [1, 2, 3]}},
    {"resize": {"mode": "torchvision", "size": [4, 6], "interpolation": "BICUBIC"}},
    {"resize2": {"size": 8, "scale": 0.5, "align_side": "long"}},
    {"centercrop": {"width": 4, "height": 4}},
    {"normalize": {"mean": [1, 2, 3], "std": [4, 5, 6]}},
    {"div": {"x": [1, 2, 3]}},
    {"slice": {"channel": 1}},
    {"squeeze": {"axis": 0}},
    {"dtype": {"t": "int16"}},
]
NETWORKS = [
    lambda g, x: g.Sigmoid(g.Add(g.conv(x, 4, 4, 3, 3, pads=[1] * 4), x)),
    lambda g, x: g.conv(x, 4, 1, 3, 3, group=4, strides=[2, 2]),
    lambda g, x: g.AveragePool(g.MaxPool(x, kernel_shape=[2, 2]), kernel_shape=[3, 3]),
    lambda g, x: g.Softmax(g.MatMul(x, g.Transpose(x, perm=[0, 1, 3, 2]))),
    lambda g, x: g.Resize(x, None, None, ints(1, 4, 9, 9), mode="linear"),
    lambda g, x: g.Where(g.Greater(x, 0.0), x, g.ReduceMax(x, ints(1))),
    lambda g, x: g.Gather(g.normal(4, 8), g.ArgMax(x, axis=1)),
    lambda g, x: g.Det(g.conv(x, 2, 4, 1, 1)),
]


def field(data, number):
    message = empty_pb2.Empty.FromString(data)
    return next(
        it.data for it in unknown_fields.UnknownFieldSet(message) if it.field_number == number
    )


def without_target(program):
    """It has a tag, and a length of two bytes."""
    start = program.index(target := field(program, TARGET))
    return program[: start - 3] + program[start + len(target) :]


def arrays():
    values = np.arange(24).reshape(2, 3, 4)
    for array in [values.astype("f4"), values.astype(">i2"), np.asfortranarray(values > 3)]:
        for save in [np.save, np.savez, np.savez_compressed]:
            save(file := io.BytesIO(), array)
            yield file.getvalue()


def models():
    """ONNX's node tests, with constants where models have them."""
    for folder in sorted(CASES.iterdir()):
        data = Case.load(folder).with_constants().model.SerializeToString()
        if len(data) < 2000:
            yield data


def table(corpus):
    NETWORKS[0](g := Graph(), g.input(1, 4, 6, 6))
    with tempfile.TemporaryDirectory() as folder:
        project, path = Project(g, Path(folder)), Path(folder) / "m.table"
        run("calibrate", "-m", project.model, "--calibration_data", project.samples, "-o", path)
        (corpus / "table.onnx").write_bytes(project.model.read_bytes())
        return path.read_bytes() + b"\0" + path.with_suffix(".table.stats").read_bytes()


def configs():
    yield (ROOT / "examples/fashion/config.json").read_bytes()
    for block in re.findall(r"```json\n(.*?)```", (ROOT / "docs/config.md").read_text(), re.DOTALL):
        yield (block if block.startswith("{") else f"{{{block}}}").encode()
    for step in STEPS:
        yield json.dumps({"default_loader": {"preprocessings": [step]}}).encode()


def seeds(corpus):
    yield from (("model", data) for data in models())
    yield from (("config", data) for data in configs())
    yield "table", table(corpus)
    for build in NETWORKS:
        build(g := Graph(), g.input(1, 4, 6, 6))
        with tempfile.TemporaryDirectory() as folder:
            project = Project(g, Path(folder))
            project.compile("--target", "tiny")
            program = project.program.read_bytes()
        yield "program", without_target(program)
        yield "stream", field(field(program, STREAMS), WORDS)
    yield "program", program
    yield from (("arrays", data) for data in arrays())
    figures = (ROOT / "targets/tiny/target.textproto").read_text()
    registers = (ROOT / "targets/m1/registers.textproto").read_text()
    yield "target", figures.encode()
    yield (
        "target",
        figures.replace('register_map_of: "m1"', f"register_map {{{registers}}}").encode(),
    )


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True)
    for number, (reader, data) in enumerate(seeds(corpus)):
        (corpus / reader).mkdir(parents=True, exist_ok=True)
        (corpus / reader / f"seed{number}").write_bytes(data)
