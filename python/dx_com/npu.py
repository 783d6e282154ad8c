"""What a kernel calls. Each copy and each computation is one command of the NPU.

Commands take effect in the order of the calls. They overlap wherever they use different engines
and different memory: the compiler places the buffers and adds the semaphores.
"""

import math
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from typing_extensions import TypedDict, Unpack

from dx_com import _core
from dx_com._arrays import as_input
from dx_com._formula import Formula
from dx_com._tensor import Encoding, Quantized, Storage, Tensor, encoding_of
from dx_com._tracing import current
from dx_com.errors import Error, _message

__all__ = [
    "Core",
    "Encoding",
    "Formula",
    "Quantized",
    "Stage",
    "Target",
    "Tensor",
    "constant",
    "conv",
    "convert",
    "copy",
    "cores",
    "dram",
    "elementwise",
    "matmul",
    "output",
    "pool",
    "reduce",
    "target",
    "transpose",
]

_Shape: TypeAlias = Sequence[int]
_Pair: TypeAlias = tuple[int, int]
_T = TypeVar("_T")


class Target(NamedTuple):
    name: str
    cores: int
    sram_bytes: int
    matrix_inputs: int
    matrix_outputs: int
    vector_lanes: int


class Stage(TypedDict, total=False):
    """What ends a command for free: `out = activation(result * scale + bias + add)`, in reals."""

    #: A number, or one for each channel.
    scale: Any
    bias: Any
    add: Tensor | None
    activation: Callable[[Formula], Formula] | None
    #: The results that are likely. An activation's table spends its knots on them.
    within: tuple[float, float]


def target() -> Target:
    return Target(*current().builder.target())


def _tensor(value: object) -> Tensor:
    if not isinstance(value, Tensor):
        fix = "give a number as scale or bias, and an array through npu.constant"
        raise Error(_message(f"a command takes a tensor, and not {type(value).__name__}", fix=fix))
    return value


def _view(it: Tensor) -> _core.View:
    if _tensor(it)._trace is not current():
        raise Error(_message(f"{it} is from another call of a kernel", fix="make it in each call"))
    own = it.encoding
    return _core.View(it._buffer, it._offset, own._name, it._layout, own.scale, own.zero_point)


def _in_program(encoding: Encoding) -> Encoding:
    if encoding.dtype == np.int64:
        raise Error("only sums have 64 bits, and no output or constant")
    return encoding


def _dense(shape: _Shape) -> _core.Layout:
    if not isinstance(shape, Sequence) or not all(isinstance(it, Integral) for it in shape):
        raise Error(f"a shape is a tuple of integers, and not {shape}")
    if min(shape, default=1) < 1 or math.prod(shape) >= 2**31:
        raise Error(f"a tensor cannot have the shape {tuple(shape)}")
    return _core.Layout.row_major(shape)


def _allocate(shape: _Shape, storage: Storage, core: int | None) -> Tensor:
    trace, encoding, layout = current(), encoding_of(storage), _dense(shape)
    size = math.prod(shape) * np.dtype(encoding.dtype).itemsize
    return Tensor(encoding, core, trace, trace.builder.add_buffer(size, core), layout)


def output(shape: _Shape, storage: Storage) -> Tensor:
    """The kernel's result, in DRAM. A caller or a model may choose another encoding for it."""
    trace, layout = current(), _dense(shape)
    if trace.output is not None:
        raise Error("a kernel has one output")
    if trace.shape not in (None, tuple(shape)):
        raise Error(f"the output is {tuple(shape)}, and the reference gives {trace.shape}")
    encoding = _in_program(trace.encoding or encoding_of(storage))
    buffer = trace.builder.add_output(encoding._name, shape)
    trace.output = Tensor(encoding, None, trace, buffer, layout)
    return trace.output


def dram(shape: _Shape, storage: Storage) -> Tensor:
    """Room in DRAM for the kernel's own use."""
    return _allocate(shape, storage, None)


def constant(values: Quantized | Any) -> Tensor:
    """Integers in DRAM that are a part of the program."""
    given = values if isinstance(values, Quantized) else Quantized(np.asarray(values))
    encoding, layout = _in_program(given.encoding), _dense(given.values.shape)
    buffer = current().builder.add_constant(as_input(given.values, "constant"))
    return Tensor(encoding, None, current(), buffer, layout)


class Core(NamedTuple):
    number: int
    of: int

    def share(self, work: Sequence[_T]) -> Sequence[_T]:
        """Its even part of a list, such as one of tiles."""
        return work[len(work) * self.number // self.of : len(work) * (self.number + 1) // self.of]

    def sram(self, shape: _Shape, storage: Storage) -> Tensor:
        """A buffer, which takes its room from its first use to its last."""
        return _allocate(shape, storage, self.number)

    def like(self, tensor: Tensor) -> Tensor:
        return self.sram(tensor.shape, tensor.encoding)

    def load(self, tensor: Tensor, *, by: "Core | None" = None) -> Tensor:
        """A dense copy, in a new buffer."""
        copy(tensor, own := self.like(tensor), by=by)
        return own


def cores() -> list[Core]:
    count = target().cores
    return [Core(number, count) for number in range(count)]


def copy(source: Tensor, *destinations: Tensor, by: Core | None = None) -> None:
    """By DMA. One read of DRAM can fill a buffer in each of several cores.

    Loads on different cores share DRAM evenly. Those `by` one core go in order, at the full rate.
    """
    for it in destinations:
        if (it.shape, it.encoding) != (source.shape, source.encoding):
            cause = f"from {source.shape} {source.encoding} to {it.shape} {it.encoding}"
            raise Error(_message("a copy changes neither shape nor encoding", cause, "use convert"))
    current().builder.copy(
        _view(source), [_view(it) for it in destinations], by.number if by else None
    )


def _by_channel(values: Any) -> list[float]:
    if isinstance(values, Tensor) or math.prod(np.shape(values)[:-1]) != 1:
        summary = "a scale or a bias is a number, or one for each place along the last axis"
        raise Error(_message(summary, fix="give a tensor as add, or to elementwise"))
    return list(map(float, np.ravel(values)))


def _issue(command: _core.Command, out: Tensor, stage: Stage) -> None:
    if unknown := set(stage) - Stage.__optional_keys__:
        raise TypeError(f"a command takes no '{unknown.pop()}'")
    if command.raw and stage:
        raise Error("raw sums have no output stage")
    command.scale = _by_channel(stage.get("scale", 1.0))
    command.bias = _by_channel(stage.get("bias", 0.0))
    if (addend := stage.get("add")) is not None:
        command.addend = _view(_tensor(addend).broadcast_to(out.shape))
    if activation := stage.get("activation"):
        command.set_activation(str(activation(Formula())))
    if within := stage.get("within"):
        if not -math.inf < within[0] < within[1] < math.inf:
            raise Error(f"{within} is no range")
        command.within = within
    current().builder.compute(command)


def _command(opcode: str, x: Tensor, out: Tensor, combine: str = "add") -> _core.Command:
    if combine == "sum":
        raise Error("a sum is called 'add'")
    return _core.Command(opcode, combine, _view(x), _view(out))


def convert(x: Tensor, out: Tensor, **stage: Unpack[Stage]) -> Tensor:
    """Sends `x` through the output stage, into the encoding of `out`."""
    _issue(_command("copy", _tensor(x).broadcast_to(out.shape), out), out, stage)
    return out


def elementwise(combine: str, a: Tensor, b: Tensor, out: Tensor, **stage: Unpack[Stage]) -> Tensor:
    """`combine` is mul, or for one scale add, sub, min, max, greater or equal. Both broadcast."""
    command = _command("elementwise", _tensor(a).broadcast_to(out.shape), out, combine)
    command.other = _view(_tensor(b).broadcast_to(out.shape))
    _issue(command, out, stage)
    return out


def reduce(combine: str, x: Tensor, out: Tensor, **stage: Unpack[Stage]) -> Tensor:
    """`combine` is add, min, max or argmax, along the axes on which `out` has size 1."""
    _issue(_command("reduce", x, out, combine), out, stage)
    return out


def transpose(x: Tensor, out: Tensor) -> Tensor:
    """`out` gets the matrix `x.T`, far faster than a copy would give it."""
    if x.encoding != out.encoding:
        raise Error("a transpose keeps the encoding")
    _issue(_command("transpose", x.T, out), out, {})
    return out


def _pairs(*pairs: Any) -> list[_Pair]:
    if any(np.shape(it) != (2,) for it in pairs):
        raise Error("a window, a stride, a dilation and a pad are pairs: for rows and for columns")
    return list(map(tuple, pairs))


def pool(
    combine: str,
    image: Tensor,
    out: Tensor,
    window: _Pair,
    *,
    stride: _Pair = (1, 1),
    pad: _Pair = (0, 0),
    **stage: Unpack[Stage],
) -> Tensor:
    """`combine` is add, min or max. Images are rows x columns x channels, and `pad` comes first."""
    command = _command("pool", image, out, combine)
    command.set_window(*_pairs(window, stride, (1, 1), pad))
    _issue(command, out, stage)
    return out


def conv(
    image: Tensor,
    weights: Tensor,
    out: Tensor,
    *,
    stride: _Pair = (1, 1),
    dilation: _Pair = (1, 1),
    pad: _Pair = (0, 0),
    partial: Tensor | None = None,
    raw: bool = False,
    **stage: Unpack[Stage],
) -> Tensor:
    """`weights` is outputs x rows x columns x the inputs of a group. The rest is as for matmul."""
    if len(weights.shape) != 4:
        raise Error(f"the weights {weights} need four axes")
    is_depthwise = weights.shape[3] == 1 and image.shape[-1:] == weights.shape[:1]
    command = _command("depthwise" if is_depthwise else "dense", image, out)
    command.set_window(*_pairs(weights.shape[1:3], stride, dilation, pad))
    command.other, command.raw = _view(weights), raw
    if partial is not None:
        command.partial = _view(partial)
    _issue(command, out, stage)
    if raw:
        return out.read_as(
            Encoding(out.encoding.dtype, image.encoding.scale * weights.encoding.scale)
        )
    return out


def matmul(
    a: Tensor,
    b: Tensor,
    out: Tensor,
    *,
    partial: Tensor | None = None,
    raw: bool = False,
    **stage: Unpack[Stage],
) -> Tensor:
    """`a @ b`, on top of `partial`. With `raw`, `out` gets the sums themselves, for a later one.

    Sums are int32, or int64 with an operand of 16 bits. `b` may have any strides.
    """
    shapes = a.shape, b.shape, out.shape
    if set(map(len, shapes)) != {2} or (len(a), len(b), b.shape[1]) != (
        len(out),
        a.shape[1],
        out.shape[1],
    ):
        raise Error(f"{a.shape} @ {b.shape} does not give {out.shape}")
    weights = b.T.reshape(b.shape[1], 1, 1, len(b))
    return conv(a, weights, out, partial=partial, raw=raw, **stage)
