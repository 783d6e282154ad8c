"""What a kernel calls. Each copy and each computation is one command of the NPU.

Commands take effect in the order of the calls. They overlap wherever they use different engines
and different memory: the compiler places the buffers and adds the semaphores.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike
from typing_extensions import TypedDict, Unpack

from dx_com import _core
from dx_com._arrays import as_input
from dx_com._formula import Formula
from dx_com._tensor import Encoding, Quantized, Tensor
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
_Storage: TypeAlias = Encoding | DTypeLike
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


def _encoding(storage: _Storage) -> Encoding:
    return storage if isinstance(storage, Encoding) else Encoding(storage)


def _dense(shape: _Shape) -> _core.Layout:
    if min(shape, default=1) < 1 or math.prod(shape) >= 2**31:
        raise Error(f"a tensor cannot have the shape {tuple(shape)}")
    return _core.Layout.row_major(shape)


def _allocate(shape: _Shape, storage: _Storage, core: int | None) -> Tensor:
    encoding, layout = _encoding(storage), _dense(shape)
    size = math.prod(shape) * np.dtype(encoding.dtype).itemsize
    return Tensor(encoding, core, current().builder.add_buffer(size, core), layout)


def output(shape: _Shape, storage: _Storage) -> Tensor:
    """The kernel's result, in DRAM. A caller or a model may choose another encoding for it."""
    trace, layout = current(), _dense(shape)
    if trace.output is not None:
        raise Error("a kernel has one output")
    if trace.shape not in (None, tuple(shape)):
        raise Error(f"the output is {tuple(shape)}, and the reference gives {trace.shape}")
    encoding = trace.encoding or _encoding(storage)
    trace.output = Tensor(encoding, None, trace.builder.add_output(encoding._name, shape), layout)
    return trace.output


def dram(shape: _Shape, storage: _Storage) -> Tensor:
    """Room in DRAM for the kernel's own use."""
    return _allocate(shape, storage, None)


def constant(values: Quantized | Any) -> Tensor:
    """Integers in DRAM that are a part of the program."""
    given = values if isinstance(values, Quantized) else Quantized(np.asarray(values))
    encoding, layout = given.encoding, _dense(given.values.shape)
    buffer = current().builder.add_constant(as_input(given.values, "constant"))
    return Tensor(encoding, None, buffer, layout)


class Core(NamedTuple):
    number: int
    of: int

    def share(self, work: Sequence[_T]) -> Sequence[_T]:
        """Its even part of a list, such as one of tiles."""
        return work[len(work) * self.number // self.of : len(work) * (self.number + 1) // self.of]

    def sram(self, shape: _Shape, storage: _Storage) -> Tensor:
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
        source._view(), [it._view() for it in destinations], by.number if by else None
    )


def _issue(command: _core.Command, out: Tensor, stage: Stage) -> None:
    if unknown := set(stage) - Stage.__optional_keys__:
        raise TypeError(f"a command takes no '{unknown.pop()}'")
    if command.raw and stage:
        raise Error("raw sums have no output stage")
    command.scale = np.ravel(stage.get("scale", 1.0)).astype(float).tolist()
    command.bias = np.ravel(stage.get("bias", 0.0)).astype(float).tolist()
    if (addend := stage.get("add")) is not None:
        command.addend = addend.broadcast_to(out.shape)._view()
    if activation := stage.get("activation"):
        command.set_activation(str(activation(Formula())))
    if within := stage.get("within"):
        if not -math.inf < within[0] < within[1] < math.inf:
            raise Error(f"{within} is no range")
        command.within = within
    current().builder.compute(command)


def _command(opcode: str, x: Tensor, out: Tensor, combine: str = "add") -> _core.Command:
    return _core.Command(opcode, combine, x._view(), out._view())


def convert(x: Tensor, out: Tensor, **stage: Unpack[Stage]) -> Tensor:
    """Sends `x` through the output stage, into the encoding of `out`."""
    _issue(_command("copy", x.broadcast_to(out.shape), out), out, stage)
    return out


def elementwise(combine: str, a: Tensor, b: Tensor, out: Tensor, **stage: Unpack[Stage]) -> Tensor:
    """`combine` is mul, or for one scale add, sub, min, max, greater or equal. Both broadcast."""
    command = _command("elementwise", a.broadcast_to(out.shape), out, combine)
    command.other = b.broadcast_to(out.shape)._view()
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
    command.set_window(window, stride, (1, 1), pad)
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
    command.set_window((weights.shape[1], weights.shape[2]), stride, dilation, pad)
    command.other, command.raw = weights._view(), raw
    if partial is not None:
        command.partial = partial._view()
    _issue(command, out, stage)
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
