"""ONNX's own node tests. Each passes on the NPU, falls back and passes, or is refused.

As a script, this prints the outcome of each case whose name matches a regular expression:

    python tests/driver/test_onnx_nodes.py 'resize|lstm' [--keep DIR]
"""

import argparse
import functools
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import (
    DX_COM,
    ROOT,
    as_stored,
    assert_close,
    assert_same_ports,
    assert_within_steps,
    is_real,
    sqnr,
)
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
NPU, HOST, REFUSED, WRONG = "On the NPU", "On the host", "Refused", "Wrong"

# At most they copy an input to an output, so they do not count as op types of the NPU.
NO_WORK = ["Constant", "Dropout", "Identity", "Shape", "Size"]
RANDOM = re.compile(r"test_bernoulli|test_training_dropout(?!_zero_ratio)")
# ONNX Runtime, which users compare with, disagrees with their data. The manual says how.
DISPUTED = [
    "test_maxunpool_export_with_output_shape",
    "test_resize_downsample_scales_cubic_align_corners",
    "test_resize_downsample_scales_linear_align_corners",
]
# Their results are rounded, and a tie may go either way.
QUANTIZERS = re.compile(r"test_(dynamicquantizelinear|quantizelinear|qlinear)")
# Some expected values have only four digits. Those of narrow types were rounded at every node.
FLOAT_TOLERANCES = {"float32": 2e-4, "float64": 2e-4, "float16": 2e-3, "bfloat16": 2e-2}
# Rounding to 8 bits errs by 0.2% of the range, and leaves about 40 dB. A case has several.
LARGEST_ERROR, LEAST_SQNR = 0.04, 28
# A fault of the compiler is no reason to refuse a model.
INTERNAL_ERROR = re.compile(r"a fault in dx_com|'(npu|atom)\.\w+' op")


@dataclass(frozen=True)
class Case:
    name: str
    model: onnx.ModelProto
    inputs: dict
    outputs: dict

    @staticmethod
    def load(folder):
        def tensors(ports, kind):
            """Leaves out sequences and optionals, which no .npz file can hold."""
            return {
                port.name: onnx.load_tensor(folder / f"test_data_set_0/{kind}_{index}.pb")
                for index, port in enumerate(ports)
                if port.type.HasField("tensor_type")
            }

        model = onnx.load(folder / "model.onnx")
        inputs, outputs = tensors(model.graph.input, "input"), tensors(model.graph.output, "output")
        case = Case(folder.name, model, arrays(inputs), arrays(outputs))
        return case.as_onnx_runtime_has_it() if case.name in DISPUTED else case

    def as_onnx_runtime_has_it(self):
        session = onnxruntime.InferenceSession(self.model.SerializeToString())
        outputs = dict(zip(self.outputs, session.run(None, self.inputs), strict=True))
        assert not all(map(np.allclose, outputs.values(), self.outputs.values())), "they agree now"
        return replace(self, outputs=outputs)

    def with_constants(self):
        """Every input but the first as an initializer, as weights, axes and shapes usually are."""
        model, inputs = onnx.ModelProto(), dict(self.inputs)
        model.CopyFrom(self.model)
        model.ir_version = max(model.ir_version, 4)
        for port in list(model.graph.input)[1:]:
            if port.name in inputs:
                constant = numpy_helper.from_array(inputs.pop(port.name), port.name)
                model.graph.initializer.append(constant)
                model.graph.input.remove(port)
        return replace(self, model=model, inputs=inputs)


@dataclass(frozen=True)
class Outcome:
    kind: str
    reason: str = ""
    # For a case of one node that became work for the NPU, and did not just fold away.
    npu_op: str | None = None


class Refusal(Exception):
    pass


def arrays(tensors):
    return {name: numpy_helper.to_array(tensor) for name, tensor in tensors.items()}


def as_sample(array):
    """In a type that a .npz file can hold."""
    if array.dtype == object:
        return array.astype(str)
    return array if array.dtype.isbuiltin == 1 else array.astype(np.float32)


@functools.cache
def forker(thread):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(DX_COM.with_name("forker"), text=True, **pipes)


def run(folder, *arguments):
    """As subprocess.run, with what it says kept in `folder`."""
    streams, process = [folder / "stdout", folder / "stderr"], forker(threading.get_ident())
    print(json.dumps([*streams, *arguments], default=str), file=process.stdin, flush=True)
    status = os.waitstatus_to_exitcode(int(process.stdout.readline()))
    said = [path.read_text(errors="replace") for path in streams]
    return subprocess.CompletedProcess(arguments, status, *said)


def inspect(path):
    result = run(path.parent, "inspect", path, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def produce(folder, *arguments):
    """Runs a command that fills a folder, or raises its refusal."""
    result = run(folder.parent, *arguments, "-o", folder, "--threads", "1")
    message = " ".join(result.stderr.replace(f"{folder.parent}/", "").split())
    if result.returncode != 0:
        assert result.returncode == 1, f"{arguments[0]} ended with {result.returncode}: {message}"
        assert re.search(r"error: \S", message), f"{arguments[0]} gave no reason: {message}"
        assert not INTERNAL_ERROR.search(message), message
        assert not any(folder.glob("*")), f"{arguments[0]} left files: {message}"
        raise Refusal(message)


def simulate(case, subject, sample):
    folder = sample.with_name(f"from_{subject.suffix[1:]}")
    produce(folder, "simulate", subject, "--input", sample)
    results = dict(np.load(folder / sample.name))
    assert len(case.outputs) == len(case.model.graph.output), "an output is not a tensor"
    assert_same_ports(results, case.outputs)
    return results


def assert_integers_match(case, name, actual, expected):
    assert_within_steps(name, actual, expected, 1 if QUANTIZERS.match(case.name) else 0)


def assert_float_matches(case, results):
    for name, expected in case.outputs.items():
        if is_real(expected):
            tolerance = FLOAT_TOLERANCES.get(expected.dtype.name, 0)
            assert_close(name, results[name], as_stored(expected), tolerance)
        else:
            assert_integers_match(case, name, results[name], expected)


def assert_reals_match(name, actual, expected):
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite], err_msg=name)
    actual, expected = np.float64(actual[finite]), np.float64(expected[finite])
    error = np.abs(actual - expected).max(initial=0)
    if error <= 1e-6:
        return
    span = expected.max(initial=0) - expected.min(initial=0)
    assert error <= LARGEST_ERROR * span, f"{name} is off by {error:.3g} in a range of {span:.3g}"
    assert sqnr(actual, expected) >= LEAST_SQNR, f"{name} has {sqnr(actual, expected):.1f} dB"


def assert_quantized_matches(case, results, outputs):
    for name, expected in outputs.items():
        if is_real(expected):
            assert_reals_match(name, results[name], as_stored(expected))
        else:
            assert_integers_match(case, name, results[name], expected)


def rounded_inputs(case, ports):
    """The inputs as they reach the NPU. No scale may be coarser than 8 bits of the range need."""
    inputs = dict(case.inputs)
    for port in ports:
        values, scales = inputs[port["name"]], port.get("scale") or []
        if is_real(values) and len(scales) == 1 and values.any():
            real = values.astype(np.float64)
            rounded = np.round(real / scales[0]) * scales[0]
            span = real.max(initial=0) - real.min(initial=0)
            assert np.abs(rounded - real).max() <= span / 250, f"{port['name']} loses too much"
            inputs[port["name"]] = rounded.astype(values.dtype)
    return inputs


def allowing_for_rounding(case, results, ports):
    """Rounding an input can carry it over a jump of Floor or Less, or towards a pole of Div.

    So each element may also be what the rounded inputs give, and a real one anything between.
    """
    with np.errstate(all="ignore"):
        others = ReferenceEvaluator(case.model).run(None, rounded_inputs(case, ports))
    outputs = {}
    for (name, expected), other in zip(case.outputs.items(), others, strict=True):
        actual, expected, other = results[name], as_stored(expected), as_stored(np.asarray(other))
        if is_real(expected):
            nearest = np.clip(actual, np.fmin(expected, other), np.fmax(expected, other))
            outputs[name] = np.where(np.isfinite(expected), nearest, expected)
        else:
            outputs[name] = np.where(actual == other, other, expected)
    return outputs


def check_float_module(case, model, sample):
    """Gives the reason if the case is refused."""
    try:
        results = simulate(case, model, sample)
    except Refusal as refusal:
        return str(refusal)
    if not RANDOM.match(case.name):
        assert_float_matches(case, results)
    return None


def check_program(case, program, sample):
    results, summary = simulate(case, program, sample), inspect(program)
    if not RANDOM.match(case.name):
        try:
            assert_quantized_matches(case, results, case.outputs)
        except AssertionError:
            outputs = allowing_for_rounding(case, results, summary["inputs"])
            assert_quantized_matches(case, results, outputs)
    return summary


def placement(case, model, summary):
    if summary["host_ops"]:
        reasons = [f"{node['op']}: {node['reason']}" for node in summary["host_nodes"]]
        assert all(node["reason"] for node in summary["host_nodes"]), "a fallback has no reason"
        return Outcome(HOST, "; ".join(dict.fromkeys(reasons)))
    if len(case.model.graph.node) == 1:
        places = [node["place"] for node in inspect(model)["nodes"]]
        if "npu" in places:
            return Outcome(NPU, npu_op=case.model.graph.node[0].op_type)
    return Outcome(NPU)


def attempt(case, folder):
    model, sample, out = folder / "m.onnx", folder / "sample.npz", folder / "out"
    folder.mkdir(parents=True)
    onnx.save(case.model, model)
    np.savez(sample, **{name: as_sample(array) for name, array in case.inputs.items()})
    stage, float_refusal = "float module", None
    try:
        float_refusal = check_float_module(case, model, sample)
        stage = "compile"
        calibration = "--calibration_data", sample, "--calibration_method", "minmax"
        produce(out, "compile", "-m", model, *calibration)
        stage = "program"
        summary = check_program(case, out / "m.npu", sample)
        assert not float_refusal, f"it runs, but the float module does not: {float_refusal}"
        return placement(case, model, summary)
    except Refusal as refusal:
        if stage == "program" and not float_refusal:
            return Outcome(WRONG, f"it compiles, but does not run: {refusal}")
        return Outcome(REFUSED, str(refusal))
    except Exception as error:
        # One case must not hide the others.
        return Outcome(WRONG, f"{stage}: {' '.join(str(error).split())[:500] or repr(error)}")


def judge(source, folder):
    case = Case.load(source)
    given = attempt(case, folder / "given")
    if given.kind in (NPU, WRONG) or len(case.inputs) < 2:
        return given
    again = attempt(case.with_constants(), folder / "constants")
    if again.kind == WRONG:
        return Outcome(WRONG, f"with constants, {again.reason}")
    return given if again.kind == REFUSED else again


def judge_all(folder, pattern=""):
    """Yields the name and the outcome of each case."""
    names = sorted(path.name for path in CASES.iterdir() if re.search(pattern, path.name))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = pool.map(lambda name: judge(CASES / name, folder / name), names)
        yield from zip(names, outcomes, strict=True)


def npu_ops(outcomes):
    return sorted({outcome.npu_op for outcome in outcomes.values()} - {None, *NO_WORK})


@pytest.fixture(scope="module")
def outcomes():
    with tempfile.TemporaryDirectory() as folder:
        return dict(judge_all(Path(folder)))


def test_no_case_is_wrong(outcomes):
    wrong = [f"{name}: {it.reason}" for name, it in outcomes.items() if it.kind == WRONG]
    assert not wrong, "\n".join(wrong)


def test_at_least_120_op_types_run_on_the_npu(outcomes):
    assert len(npu_ops(outcomes)) >= 120


def test_the_manual_gives_the_counts(outcomes):
    manual = (ROOT / "docs/operators.md").read_text()
    rows = re.findall(rf"^\| ({NPU}|{HOST}|{REFUSED}) \| ([\d,]+) \|", manual, re.MULTILINE)
    counts = Counter(outcome.kind for outcome in outcomes.values())
    assert {kind: int(count.replace(",", "")) for kind, count in rows} == counts


def main():
    parser = argparse.ArgumentParser(description="Prints the outcomes of ONNX's node tests.")
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--keep", type=Path, help="a folder below which to keep the files")
    options = parser.parse_args()

    outcomes = {}
    with tempfile.TemporaryDirectory() as folder:
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
            folder = tempfile.mkdtemp(dir=options.keep.resolve())
            print(f"The files are in {folder}")
        for name, outcome in judge_all(Path(folder), options.pattern):
            outcomes[name] = outcome
            print(f"{outcome.kind:12}{name}  {outcome.reason}".rstrip(), flush=True)
    counts = Counter(outcome.kind for outcome in outcomes.values())
    print(f"\n{len(npu_ops(outcomes))} op types on the NPU:", *npu_ops(outcomes))
    for kind in (NPU, HOST, REFUSED, WRONG):
        print(f"| {kind} | {counts[kind]} |")
    return 1 if counts[WRONG] else 0


if __name__ == "__main__":
    sys.exit(main())
