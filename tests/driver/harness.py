"""Builds small ONNX models, and runs dx_com on them as a user would."""

import functools
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
DX_COM = Path(os.environ.get("DX_BIN", ROOT / "build/bin")).resolve() / "dx_com"
# With a cache, a second compilation would only repeat the first. Its own tests turn it on.
os.environ["DX_COM_CACHE_MB"] = "0"
TARGETS = ["m1", "v3", "tiny"]
SAMPLES = 4
WIDENED = {"uint16": np.int32, "uint32": np.int64, "uint64": np.int64}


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


def is_real(array):
    # By name, because NumPy does not know that bfloat16 is a float.
    return "float" in array.dtype.name


def as_stored(array):
    """An output in the type that `simulate` gives it."""
    return array.astype(
        np.float32 if is_real(array) else WIDENED.get(array.dtype.name, array.dtype)
    )


def sqnr(actual, expected):
    signal, noise = (np.sum(np.float64(x) ** 2) for x in (expected, actual - expected))
    return 10 * np.log10((signal + 1e-30) / (noise + 1e-40))


def assert_same_ports(results, expected):
    def ports(arrays):
        return [(name, array.dtype.name, array.shape) for name, array in arrays.items()]

    actual, wanted = ports(results), ports({n: as_stored(a) for n, a in expected.items()})
    assert actual == wanted, f"the outputs are {actual}, and not {wanted}"


def assert_close(name, actual, expected, tolerance):
    """Sums in another order err in proportion to their terms, so the largest value counts too."""
    peak = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, tolerance, tolerance * peak + 1e-6, err_msg=name)


def assert_within_steps(name, actual, expected, steps):
    worst = np.abs(actual.astype(np.int64) - expected.astype(np.int64)).max(initial=0)
    assert worst <= steps, f"{name} is off by {worst}"


def names_read(nodes):
    """Includes the outer values that branches and loop bodies read."""
    inner = [attribute.g.node for node in nodes for attribute in node.attribute]
    return {name for node in nodes for name in node.input}.union(*map(names_read, inner))


def assert_float_output(name, actual, expected, tolerance):
    if is_real(expected):
        assert_close(name, actual, expected, tolerance)
    else:
        assert_within_steps(name, actual, expected, 0)


class Graph:
    """A model and its samples. `graph.Relu(x)` adds a node, and gives its result's name.

    Operands are names, arrays or None. Every result that no node reads is an output.
    """

    def __init__(self, opset=19, seed=0):
        self.opset = opset
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants, self.outputs, self.functions = [], [], [], []
        self.shapes, self.samples = {}, {}
        # For outputs whose types ONNX cannot infer. The default is float32.
        self.types = {}

    def normal(self, *shape):
        return floats(self.random.standard_normal(shape))

    def weights(self, *shape):
        """Scaled so that a layer keeps the size of its values."""
        return floats(self.normal(*shape) / np.sqrt(np.prod(shape[1:])))

    def feed(self, samples, name=None):
        """An input with the type of these samples, which are stacked on a first axis."""
        name = name or f"x{len(self.shapes)}"
        self.shapes[name], self.samples[name] = samples.shape[1:], samples
        return name

    def input(self, *shape, scale=1.0, mean=0.0, name=None):
        return self.feed(floats(self.normal(SAMPLES, *shape) * scale + mean), name)

    def positive(self, *shape, low=0.5, high=2.0):
        return self.feed(floats(self.random.uniform(low, high, (SAMPLES, *shape))))

    def integers(self, *shape, low=0, high, dtype=np.int64):
        return self.feed(self.random.integers(low, high, (SAMPLES, *shape), dtype))

    def booleans(self, *shape):
        return self.integers(*shape, high=2, dtype=bool)

    def exact(self, *shape):
        """Sixteenths from -8 on, which 8 bits hold exactly, so that no value crosses a jump."""
        steps = self.random.integers(-128, 128, (SAMPLES, *shape))
        steps.flat[0], steps.flat[-1] = -128, 127
        return self.feed(floats(steps / 16))

    def conv(self, x, *shape, **attributes):
        return self.Conv(x, self.weights(*shape), self.normal(shape[0]) / 4, **attributes)

    def classifier(self):
        """Becomes a small CNN."""
        image = self.input(1, 3, 12, 12, name="image")
        x = self.Relu(self.conv(image, 8, 3, 3, 3, pads=[1] * 4))
        x = self.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
        self.Gemm(self.Flatten(x), self.weights(5, 288), self.normal(5), transB=1)
        return self

    def __getattr__(self, op):
        def add(*operands, results=1, name=None, **attributes):
            # A failure prints this name, so it says which case went wrong.
            name = name or f"{op}{len(self.nodes)}{attributes or ''}"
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
        taken = names_read(self.nodes) | set(self.outputs)
        return self.outputs + [n for node in self.nodes for n in node.output if n not in taken]

    def model(self):
        def port(name):
            dtype = helper.np_dtype_to_tensor_dtype(self.samples[name].dtype)
            return helper.make_tensor_value_info(name, dtype, self.shapes[name])

        inputs = [port(name) for name in self.shapes]
        graph = helper.make_graph(self.nodes, "test", inputs, [], self.constants)
        versions = {node.domain: 1 for node in self.nodes} | {"": self.opset}
        opsets = [helper.make_opsetid(*version) for version in versions.items()]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=10, functions=self.functions
        )
        # An output's shape is left for the compiler to find, but ONNX demands its type.
        inferred = onnx.shape_inference.infer_shapes(model).graph.value_info
        types = {value.name: value.type.tensor_type.elem_type for value in [*inputs, *inferred]}
        types |= {name: helper.np_dtype_to_tensor_dtype(it) for name, it in self.types.items()}
        for name in self.output_names():
            dtype = types.get(name) or TensorProto.FLOAT
            model.graph.output.append(
                helper.make_tensor_value_info(name, dtype, self.shapes.get(name))
            )
        return model

    def sample(self, index):
        return {name: values[index, ...] for name, values in self.samples.items()}

    def reference(self):
        """ONNX Runtime, as a function from inputs to outputs by name."""
        options = onnxruntime.SessionOptions()
        # Each node as it is written: some of the fusions change results.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        session = onnxruntime.InferenceSession(self.model().SerializeToString(), options)
        names = self.output_names()
        return lambda feeds: dict(zip(names, session.run(None, feeds), strict=True))

    def expected(self, feeds):
        """What ONNX Runtime gives, by output name."""
        return self.reference()(feeds)


class Project:
    """A graph's files in a folder, and the commands that take them."""

    def __init__(self, graph, folder):
        self.graph, self.folder = graph, folder
        self.model, self.samples, self.out = folder / "m.onnx", folder / "samples", folder / "out"
        self.program, self.module = self.out / "m.npu", self.out / "m.mlirbc"
        self.samples.mkdir(parents=True)
        onnx.save(graph.model(), self.model)
        for index in range(SAMPLES):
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

    def results(self, subject, *flags):
        """What a program or an ONNX file gives for each sample."""
        folder = self.folder / "results"
        run("simulate", subject, "--input", self.samples, "-o", folder, *flags)
        return [dict(np.load(folder / f"{index}.npz")) for index in range(SAMPLES)]

    @functools.cached_property
    def expected(self):
        """What ONNX Runtime gives for each sample."""
        reference = self.graph.reference()
        return [reference(self.graph.sample(index)) for index in range(SAMPLES)]

    def compare(self, subject, *flags):
        """Each output of each sample as (name, actual, expected), in the right type and shape."""
        triples = []
        for results, expected in zip(self.results(subject, *flags), self.expected, strict=True):
            assert_same_ports(results, expected)
            triples += [(name, results[name], as_stored(expected[name])) for name in expected]
        return triples

    def assert_float_matches(self, *flags, tolerance=5e-5):
        for name, actual, expected in self.compare(self.model, *flags):
            assert_float_output(name, actual, expected, tolerance)

    def assert_integers_match(self):
        if not all(map(is_real, self.expected[0].values())):
            for name, actual, expected in self.compare(self.program):
                if not is_real(expected):
                    assert_within_steps(name, actual, expected, 0)

    def validate(self):
        """Asserts that the program is bit-exact, and gives the SQNR of each output."""
        result = report(*self.validating())
        assert result["bit_exact"]
        decibels = {output["name"]: output["sqnr_db"] for output in result["outputs"]}
        assert list(decibels) == self.graph.output_names()
        return decibels

    def assert_matches(self, floor=30):
        """One rounding to 8 bits leaves about 40 dB, and a misplaced row far less than 30."""
        assert {name: db for name, db in self.validate().items() if db < floor} == {}

    def check(self, floor=30, host=(), flags=()):
        """`host` lists the op of each node that should fall back, and `flags` go to `compile`."""
        self.assert_float_matches()
        self.check_programs(floor, host, flags)

    def check_programs(self, floor=30, host=(), flags=()):
        for target in TARGETS:
            summary = self.compile("--target", target, "--calibration_method", "minmax", *flags)
            assert sorted(node["op"] for node in summary["host_nodes"]) == sorted(host)
            assert summary["host_ops"] == len(host)
            self.assert_matches(floor)
        self.assert_integers_match()

    def assert_refused(self, *texts, flags=()):
        command = self.compiling("--calibration_data", self.samples, *flags)
        message = run(*command, status=1).stderr
        for text in [*texts, "error:", "\n  cause: ", "\n  fix: "]:
            assert text in message
        assert not self.out.exists()
