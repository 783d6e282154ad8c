"""`@dx_com.kernel`: running a kernel alone, tuning it, and giving it to a model."""

import functools
import inspect
import json
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

from dx_com import _core, _tracing
from dx_com._arrays import TYPES, Array, as_array, as_input
from dx_com._flags import StrPath
from dx_com._program import Program
from dx_com._reports import Profile
from dx_com._tensor import Encoding, Quantized, Storage, Tensor, encoding_of
from dx_com._tracing import Trace
from dx_com.errors import InputError, KernelError, UsageError, _message, _Raising

_Signature: TypeAlias = tuple[tuple[tuple[int, ...], Encoding], ...]


@dataclass(frozen=True)
class KernelRun:
    result: Quantized
    #: The keywords that it was traced with.
    options: Mapping[str, Any]
    program: Program
    _folder: tempfile.TemporaryDirectory[str] = field(repr=False)

    @property
    def output(self) -> Array:
        """The stored integers. `result.real` has what they stand for."""
        return self.result.values

    @property
    def cycles(self) -> int:
        return int(self.program.performance.cycles)

    @functools.cached_property
    def profile(self) -> Profile:
        """Its layers are the kernel's lines."""
        return self.program.profile()


def _quantized(value: Any) -> Quantized:
    given = value if isinstance(value, Quantized) else Quantized(as_array(value))
    if given.values.dtype.kind == "f":
        raise InputError(_message("a kernel takes integers", fix="give npu.Quantized.of(array)"))
    if given.values.dtype.itemsize > 4 or given.values.size == 0:
        raise InputError("a kernel's input has 8, 16 or 32 bits, and is not empty")
    return given


class Kernel:
    """A function that issues the commands of `dx_com.npu`. Each call traces it anew.

    Its positional parameters are tensors in DRAM, and its keywords are known while it is traced.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function
        self._tuned: dict[tuple[str, _Signature], Mapping[str, Any]] = {}
        functools.update_wrapper(self, function)

    def __call__(
        self,
        *inputs: Any,
        target: StrPath = "m1",
        output: Storage | None = None,
        no_cache: bool = False,
        **options: Any,
    ) -> KernelRun:
        """Runs it in the simulator, on arrays of integers or on `npu.Quantized` ones."""
        given = list(map(_quantized, inputs))
        options = {**self._tuned.get(_key(target, given), {}), **options}
        with _Raising(KernelError):
            lone = _core.LoneKernel(target)
            trace = Trace(lone.builder(), None if output is None else encoding_of(output))
            tensors = []
            for shape, encoding in _key(target, given)[1]:
                buffer = trace.builder.add_input(encoding._name, shape)
                tensors.append(Tensor(encoding, None, trace, buffer, _core.Layout.row_major(shape)))
            encoding = _tracing.run(trace, self.function, tensors, options).encoding
            contents = lone.compile(not no_cache)
        folder = tempfile.TemporaryDirectory(prefix="dx_com-")
        (path := Path(folder.name) / "kernel.npu").write_bytes(contents)
        program = Program.load(path)
        [values] = program.run([it.values for it in given]).values()
        result = Quantized(values, encoding.scale, encoding.zero_point)
        return KernelRun(result, options, program, folder)

    def tune(self, *inputs: Any, over: Mapping[str, Iterable[Any]], **options: Any) -> KernelRun:
        """The fastest run of all combinations of `over`, whose keywords later calls then take.

        That holds for the same target, shapes and encodings. Those that do not fit are passed over.
        """
        best, failure = None, KernelError("there is nothing to try")
        for values in product(*over.values()):
            try:
                run = self(*inputs, **(options | dict(zip(over, values, strict=True))))
            except KernelError as error:
                failure = error
                continue
            best = run if best is None or run.cycles < best.cycles else best
        if best is None:
            raise failure
        key = _key(options.get("target", "m1"), list(map(_quantized, inputs)))
        self._tuned[key] = {name: best.options[name] for name in over}
        return best

    def as_op(
        self, op: str, reference: Callable[..., Any], *, bits: int = 8, **options: Any
    ) -> "KernelOp":
        """For `compile`: an op such as "com.example.Attention", or "Softmax" to replace it.

        `reference` computes it in floats. It and the kernel get the node's attributes as keywords.
        """
        if bits not in (8, 16):
            raise UsageError("a kernel's tensors in a model have 8 or 16 bits")
        return KernelOp(op, self.function, reference, bits, options)


def _key(target: StrPath, inputs: Sequence[Quantized]) -> tuple[str, _Signature]:
    return str(target), tuple((it.values.shape, it.encoding) for it in inputs)


def kernel(function: Callable[..., object]) -> Kernel:
    return Kernel(function)


def _tensor(view: _core.View, trace: Trace | None = None) -> Tensor:
    buffer, offset, name, layout, scale, zero_point = view.fields()
    return Tensor(Encoding(TYPES[name], scale, zero_point), None, trace, buffer, layout, offset)


def _with_floats(fields: dict[str, Any]) -> Any:
    return float(fields["$float"]) if "$float" in fields else fields


@dataclass(frozen=True)
class KernelOp:
    op: str
    function: Callable[..., object]
    reference: Callable[..., Any]
    bits: int
    options: Mapping[str, Any]

    def _keywords(self, function: Callable[..., Any], attributes: str) -> dict[str, Any]:
        """One that it does not take would be ignored, and change the model's meaning."""
        given: dict[str, Any] = json.loads(attributes, object_hook=_with_floats)
        try:
            inspect.signature(function).bind_partial(**given)
        except TypeError as error:
            summary = f"'{function.__name__}' must take the attributes {list(given)} of {self.op}"
            raise KernelError(summary) from error
        return given

    def _compute(self, inputs: list[Array], attributes: str) -> Array:
        result = self.reference(*inputs, **self._keywords(self.reference, attributes))
        if as_array(result).dtype.kind != "f":
            raise KernelError(f"a kernel gives reals, and the reference of {self.op} does not")
        return as_input(result, "the reference's result")

    def _trace(
        self, builder: _core.Builder, inputs: list[_core.View], output: _core.View, attributes: str
    ) -> None:
        wanted = _tensor(output)
        options = {**self.options, **self._keywords(self.function, attributes)}
        trace = Trace(builder, wanted.encoding, wanted.shape)
        _tracing.run(trace, self.function, [_tensor(it, trace) for it in inputs], options)

    def _entry(self) -> tuple[Any, ...]:
        return self.op, self.bits, self._compute, self._trace
