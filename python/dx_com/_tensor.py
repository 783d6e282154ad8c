"""What a kernel works on: views of its buffers, and what their integers stand for."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import DTypeLike

from dx_com import _core
from dx_com._arrays import TYPES, Array, as_input
from dx_com.errors import Error, InputError, _message, _Raising
from dx_com.layout import Layout

_NAMES = {dtype: name for name, dtype in TYPES.items() if dtype.kind in "iu"}


@dataclass(frozen=True)
class Encoding:
    """`real = (stored - zero_point) * scale`. By default the integers stand for themselves."""

    dtype: DTypeLike
    scale: float = 1.0
    zero_point: int = 0

    def __post_init__(self) -> None:
        dtype = np.dtype(self.dtype)
        if dtype not in _NAMES:
            raise InputError(f"the NPU stores uint8, int8, int16, int32 and int64, and not {dtype}")
        if not 0 < self.scale < math.inf or not self.lowest <= self.zero_point <= self.highest:
            raise InputError(f"{self} needs a positive scale, and a zero point within its type")
        for name, kind in [("dtype", np.dtype), ("scale", float), ("zero_point", operator.index)]:
            object.__setattr__(self, name, kind(getattr(self, name)))  # type: ignore[operator]

    @staticmethod
    def covering(low: float, high: float, dtype: DTypeLike = np.int16) -> "Encoding":
        """The finest that holds this range, and zero."""
        low, high, limits = min(low, 0), max(high, 0), Encoding(dtype)
        scale = (high - low) / (limits.highest - limits.lowest)
        return Encoding(dtype, scale, limits.lowest - round(low / scale))

    @property
    def lowest(self) -> int:
        return int(np.iinfo(np.dtype(self.dtype)).min)

    @property
    def highest(self) -> int:
        return int(np.iinfo(np.dtype(self.dtype)).max)

    @property
    def span(self) -> float:
        """From the lowest real value that it holds to the highest."""
        return (self.highest - self.lowest) * self.scale

    @property
    def _name(self) -> str:
        return _NAMES[np.dtype(self.dtype)]


Storage: TypeAlias = Encoding | DTypeLike


def encoding_of(storage: Storage) -> Encoding:
    return storage if isinstance(storage, Encoding) else Encoding(storage)


@dataclass(frozen=True)
class Quantized:
    """An array of integers, with what they stand for."""

    values: Array
    scale: float = 1.0
    zero_point: int = 0

    @staticmethod
    def of(reals: Any, bits: int = 8) -> "Quantized":
        """Over their own range, as uint8 or int16."""
        if bits not in (8, 16) or np.size(reals) == 0:
            raise InputError("reals are quantized to 8 or 16 bits, and there must be some")
        with _Raising(InputError):
            return Quantized(*_core.quantized(as_input(reals, "reals"), bits))

    @property
    def encoding(self) -> Encoding:
        return Encoding(self.values.dtype, self.scale, self.zero_point)

    @property
    def real(self) -> Array:
        return (self.values.astype(np.float64) - self.zero_point) * self.scale


def _sizes(sizes: Sequence[Any]) -> list[int]:
    """Given one by one, or as a tuple."""
    is_packed = len(sizes) == 1 and isinstance(sizes[0], tuple | list)
    return list(map(operator.index, sizes[0] if is_packed else sizes))


@dataclass(frozen=True, eq=False)
class Tensor:
    """A view of a buffer in DRAM, or in the SRAM of `core`. No method moves data."""

    encoding: Encoding
    core: int | None
    #: The trace that numbered its buffer.
    _trace: object
    _buffer: int
    _layout: _core.Layout
    _offset: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._layout.shape())

    @property
    def layout(self) -> Layout:
        return Layout(self._layout)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        place = "DRAM" if self.core is None else f"core {self.core}"
        return f"Tensor({self.layout} of {self.encoding._name} in {place})"

    def _with(self, layout: _core.Layout, skipped: int = 0) -> "Tensor":
        return replace(self, _layout=layout, _offset=self._offset + skipped)

    def view(self, layout: Layout, offset: int = 0) -> "Tensor":
        """Its buffer through another layout, from `offset` elements after its own start."""
        return self._with(_core.Layout(layout._layout.shape(), layout._layout.strides()), offset)

    def read_as(self, encoding: Encoding) -> "Tensor":
        """The same integers, standing for other reals."""
        if encoding.dtype != self.encoding.dtype:
            raise Error(f"{self} cannot be read as {encoding.dtype}")
        return replace(self, encoding=encoding)

    def __getitem__(self, key: int | slice | tuple[int | slice, ...]) -> "Tensor":
        keys, shape = key if isinstance(key, tuple) else (key,), self.shape
        if any(it is None or it is ... for it in cast(tuple[object, ...], keys)):
            raise Error("a tensor is indexed by numbers and slices alone")
        if len(keys) > len(shape):
            raise IndexError(f"{self} has only {len(shape)} axes")
        keys += (slice(None),) * (len(shape) - len(keys))
        picks = [range(size)[it] for size, it in zip(shape, keys, strict=True)]
        ranges = [it if isinstance(it, range) else range(it, it + 1) for it in picks]
        if not all(it and it.step > 0 for it in ranges):
            raise Error(f"the slice of {self} is empty, or goes backwards")
        skipped = _core.crd2idx([it.start for it in ranges], self._layout)
        layout = _core.cropped(self._layout, list(map(len, ranges)), [it.step for it in ranges])
        return self._with(layout, skipped).reshape(
            [len(it) for it in picks if isinstance(it, range)]
        )

    def crop(self, shape: Sequence[int]) -> "Tensor":
        """Its first elements along each axis, as for a tile at an edge."""
        pairs = zip(shape, self.shape, strict=False)
        if len(shape) != len(self.shape) or not all(0 < size <= own for size, own in pairs):
            raise Error(f"{self} does not hold {tuple(shape)}")
        return self[tuple(map(slice, shape))]

    def tiles(self, *tile: int) -> list["Tensor"]:
        """In row-major order, with sizes for its first axes. Those at the edges may be smaller."""
        sizes = _sizes(tile)
        if len(sizes) > len(self.shape) or min(sizes, default=1) < 1:
            raise Error(f"{self} has no tiles of {tuple(sizes)}")
        sizes = list(map(min, [*sizes, *self.shape[len(sizes) :]], self.shape))
        return [self._with(*part) for part in _core.tiles_of(self._layout, sizes)]

    def transpose(self, *order: int) -> "Tensor":
        axes = _sizes(order)
        if sorted(axes) != list(range(len(self.shape))):
            raise Error(f"{tuple(axes)} is no order of the axes of {self}")
        return self._with(_core.transposed(self._layout, axes))

    @property
    def T(self) -> "Tensor":
        return self.transpose(*reversed(range(len(self.shape))))

    def reshape(self, *shape: Any) -> "Tensor":
        """One size may be -1."""
        sizes, count = _sizes(shape), math.prod(self.shape)
        sizes = [count // max(-math.prod(sizes), 1) if size == -1 else size for size in sizes]
        if math.prod(sizes) != count or min(sizes, default=1) < 1:
            raise Error(f"{self} does not have the elements of {tuple(sizes)}")
        if (layout := _core.reshaped(self._layout, sizes)) is None:
            summary = f"strides cannot give {self} the shape {tuple(sizes)}"
            raise Error(_message(summary, fix="copy it first"))
        return self._with(layout)

    def broadcast_to(self, shape: Sequence[int]) -> "Tensor":
        pairs = zip(reversed(self.shape), reversed(shape), strict=False)
        fits = all(own in (1, size) for own, size in pairs)
        if len(shape) < len(self.shape) or not fits or min(shape, default=1) < 1:
            raise Error(f"{self} does not broadcast to {tuple(shape)}")
        return self._with(_core.broadcasted(self._layout, shape))
