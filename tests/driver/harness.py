"""Builds small ONNX models, and runs dx_com on them as a user would."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
DX_COM = Path(os.environ.get("DX_BIN", ROOT / "build/bin")).resolve() / "dx_com"
TARGETS = ["m1", "v3", "tiny"]


def run(*arguments, status=0, cwd=None):
    command = [DX_COM, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert result.returncode == status, result.stderr
    return result


def report(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def ints(*values):
    return np.array(values, np.int64)


def floats(values):
    return np.array(values, np.float32)


class Graph:
    """A model and its samples. `graph.Relu(x)` adds a node, and gives its result's name.

    Operands are names, arrays or None. Every result that no node reads is an output.
    """

    def __init__(self, opset=19, seed=0):
        self.opset = opset
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants, self.outputs = [], [], []
        self.shapes, self.samples = {}, {}

    def normal(self, *shape):
        return floats(self.random.standard_normal(shape))

    def weights(self, *shape):
        """Scaled so that a layer keeps the size of its values."""
        return floats(self.normal(*shape) / np.sqrt(np.prod(shape[1:])))

    def input(self, *shape, scale=1.0, mean=0.0, name=None):
        name = name or f"x{len(self.shapes)}"
        self.shapes[name] = shape
        self.samples[name] = floats(self.normal(4, *shape) * scale + mean)
        return name

    def conv(self, x, *shape, **attributes):
        return self.Conv(x, self.weights(*shape), self.normal(shape[0]) / 4, **attributes)

    def __getattr__(self, op):
        def add(*operands, results=1, **attributes):
            # A failure prints this name, so it says which case went wrong.
            name = f"{op}{len(self.nodes)}{attributes or ''}"
            names = [f"{name}:{i}" for i in range(results)]
            inputs = [self._name(operand) for operand in operands]
            self.nodes.append(helper.make_node(op, inputs, names, name, **attributes))
            return names if results > 1 else names[0]

        return add

    def _name(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        array = floats(operand) if isinstance(operand, float) else np.asarray(operand)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def output_names(self):
        taken = {name for node in self.nodes for name in node.input} | set(self.outputs)
        return self.outputs + [n for node in self.nodes for n in node.output if n not in taken]

    def model(self):
        def port(name):
            shape = self.shapes.get(name)
            return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

        inputs, outputs = map(port, self.shapes), map(port, self.output_names())
        graph = helper.make_graph(self.nodes, "test", list(inputs), list(outputs), self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def sample(self, index):
        return {name: values[index] for name, values in self.samples.items()}

    def expected(self, feeds):
        """What ONNX Runtime gives, by output name."""
        session = onnxruntime.InferenceSession(self.model().SerializeToString())
        return dict(zip(self.output_names(), session.run(None, feeds), strict=True))


class Project:
    """A graph's files in a folder, and the commands that take them."""

    def __init__(self, graph, folder):
        self.graph, self.folder = graph, folder
        self.model, self.samples, self.out = folder / "m.onnx", folder / "samples", folder / "out"
        self.program, self.module = self.out / "m.npu", self.out / "m.mlirbc"
        self.samples.mkdir(parents=True)
        onnx.save(graph.model(), self.model)
        for index in range(4):
            np.savez(self.samples / f"{index}.npz", **graph.sample(index))

    def compiling(self, *flags):
        return "compile", "-m", self.model, "-o", self.out, *flags

    def compile(self, *flags):
        return report(*self.compiling("--calibration_data", self.samples, *flags))

    def validating(self, *flags):
        return "validate", self.program, "-m", self.model, "--input", self.samples, *flags

    def simulate(self, path):
        run("simulate", self.program, "--input", path, "-o", self.folder / "results")
        return dict(np.load(self.folder / "results" / f"{path.stem}.npz"))

    def assert_matches(self, floor=30):
        """One rounding to 8 bits leaves about 40 dB, and a misplaced row far less than 30."""
        result = report(*self.validating())
        assert result["bit_exact"]
        sqnr = {output["name"]: output["sqnr_db"] for output in result["outputs"]}
        assert list(sqnr) == self.graph.output_names()
        assert {name: db for name, db in sqnr.items() if db < floor} == {}

    def check(self, floor=30):
        for target in TARGETS:
            self.compile("--target", target, "--calibration_method", "minmax")
            self.assert_matches(floor)
