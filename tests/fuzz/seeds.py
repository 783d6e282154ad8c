"""Writes valid inputs for each reader to start from: python tests/fuzz/seeds.py FOLDER"""

import io
import sys
import tempfile
from pathlib import Path

import numpy as np
from google.protobuf import empty_pb2, unknown_fields

sys.path.insert(0, str(Path(__file__).parents[1] / "driver"))

from harness import ROOT, Graph, Project, ints

TARGET, STREAMS, WORDS = 2, 6, 1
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


def seeds():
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
    for number, (reader, data) in enumerate(seeds()):
        (corpus / reader).mkdir(parents=True, exist_ok=True)
        (corpus / reader / f"seed{number}").write_bytes(data)
