"""The compiler's layout algebra.

A layout `shape:stride` maps a coordinate to its dot product with the strides. Its modes may nest.
When one number indexes a layout, the leftmost mode runs fastest. Where a function takes a layout,
a number `n` stands for `n:1`. A *tiler* has a layout for each of a layout's first modes.
"""

import math
import operator
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, TypeAlias, TypeVar

from dx_com import _core
from dx_com.errors import UsageError

Nested: TypeAlias = "int | tuple[Nested, ...]"
Part: TypeAlias = "Layout | int"
_T = TypeVar("_T")


def _flat(sizes: Any) -> list[int]:
    is_nested = isinstance(sizes, tuple | list)
    return [it for part in sizes for it in _flat(part)] if is_nested else [operator.index(sizes)]


def _build(shape: Any, stride: Any) -> _core.Layout:
    is_nested = [isinstance(it, tuple | list) for it in (shape, stride)]
    if not any(is_nested) and shape >= 1 and stride >= 0:
        return _core.Layout([shape], [stride])
    if not all(is_nested) or len(shape) != len(stride):
        raise UsageError(f"{shape}:{stride} needs sizes from 1, and a stride from 0 for each")
    return _core.Layout.of_modes([_build(*mode) for mode in zip(shape, stride, strict=True)])


def _nested_like(shape: Any, values: list[int]) -> Nested:
    """Takes the values from the front."""
    if isinstance(shape, tuple | list):
        return tuple(_nested_like(part, values) for part in shape)
    return values.pop(0)


class Layout:
    """Without strides it is compact, with the leftmost mode contiguous."""

    def __init__(self, shape: "Nested | _core.Layout", stride: "Nested | None" = None) -> None:
        if isinstance(shape, _core.Layout):
            self._layout = shape
            return
        if stride is None:
            stride = _nested_like(shape, list(accumulate([1, *_flat(shape)], operator.mul)))
        self._layout = _build(shape, stride)

    @staticmethod
    def row_major(*shape: int) -> "Layout":
        """Compact, with the last mode contiguous, as NumPy's arrays are."""
        return Layout(shape, tuple(_core.Layout.row_major(shape).strides()))

    @property
    def modes(self) -> tuple["Layout", ...]:
        return tuple(map(Layout, self._layout.modes()))

    def _nested(self, leaves: Callable[[_core.Layout], list[int]]) -> Nested:
        if len(own := leaves(self._layout)) == 1:
            return own[0]
        return tuple(mode._nested(leaves) for mode in self.modes)

    @property
    def shape(self) -> Nested:
        return self._nested(_core.Layout.shape)

    @property
    def stride(self) -> Nested:
        return self._nested(_core.Layout.strides)

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return math.prod(self._layout.shape())

    @property
    def cosize(self) -> int:
        """The largest offset plus one."""
        return self._layout.cosize()

    def __call__(self, *coordinate: int) -> int:
        """The offset of one index, or of an index for each mode."""
        sizes = [self.size] if len(coordinate) == 1 else [mode.size for mode in self.modes]
        _check_inside(coordinate, sizes)
        if len(coordinate) == 1:
            return self._layout.at(coordinate[0])
        return _core.crd2idx(coordinate, self._layout)

    def table(self) -> str:
        """Its offsets, with a row for each index of the first mode."""
        rows, width = self.modes[0].size if self.modes else 1, len(str(self.cosize - 1))
        offsets = [f"{self(index):{width}}" for index in range(self.size)]
        return "\n".join(" ".join(offsets[row::rows]) for row in range(rows))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and self._layout == other._layout

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return self._layout.text()


def _check_inside(coordinate: Sequence[int], sizes: Sequence[int]) -> None:
    pairs = zip(coordinate, sizes, strict=False)
    if len(coordinate) != len(sizes) or not all(0 <= index < size for index, size in pairs):
        raise UsageError(f"{tuple(coordinate)} is no coordinate in {tuple(sizes)}")


def _own(layout: Part) -> _core.Layout:
    return (layout if isinstance(layout, Layout) else Layout(layout))._layout


def _exists(result: _T | None, name: str, *arguments: object) -> _T:
    if result is None:
        text = ", ".join(map(str, arguments))
        raise UsageError(f"{name}({text}) is no layout: sizes do not divide, or modes overlap")
    return result


def _pair(name: str, a: Part, b: Part) -> Layout:
    return Layout(_exists(getattr(_core, name)(_own(a), _own(b)), name, a, b))


def _tiler(layout: Layout, tiler: Sequence[Part]) -> list[_core.Layout]:
    if not 0 < len(tiler) <= len(layout.modes):
        raise UsageError(f"a tiler for {layout} has from 1 to {len(layout.modes)} layouts")
    return list(map(_own, tiler))


def _tiled(name: str, layout: Layout, tiler: Sequence[Part]) -> Layout:
    result = getattr(_core, name)(layout._layout, _tiler(layout, tiler))
    return Layout(_exists(result, name, layout, tiler))


def coalesce(layout: Layout) -> Layout:
    """The same function with the fewest modes."""
    return Layout(_core.coalesce(layout._layout))


def compose(a: Layout, b: Part) -> Layout:
    """`compose(a, b)(i) == a(b(i))`, with the modes of `b`."""
    return _pair("compose", a, b)


def complement(layout: Part, extent: int) -> Layout:
    """The increasing layout that repeats `layout` to cover the offsets below `extent`."""
    return Layout(_exists(_core.complement(_own(layout), extent), "complement", layout, extent))


def idx2crd(offset: int, layout: Layout) -> tuple[int, ...]:
    """The inverse of a layout that covers each offset below its size once."""
    _check_inside([offset], [layout.size])
    if coalesce(complement(layout, layout.size)).size != 1 or layout.cosize != layout.size:
        raise UsageError(f"{layout} is not compact")
    return tuple(_core.idx2crd(offset, layout._layout))


def logical_divide(layout: Layout, tiler: "Part | Sequence[Part]") -> Layout:
    """(m, n) by a tiler (M, N) gives ((M, m/M), (N, n/N)). One layout divides it as a whole."""
    if isinstance(tiler, Layout | int):
        return _pair("divide", layout, tiler)
    return _tiled("logical_divide", layout, tiler)


def zipped_divide(layout: Layout, tiler: Sequence[Part]) -> Layout:
    """((M, N), (m/M, n/N)): a tile, and then the tiles."""
    return _tiled("zipped_divide", layout, tiler)


def tiled_divide(layout: Layout, tiler: Sequence[Part]) -> Layout:
    """((M, N), m/M, n/N)."""
    return _tiled("tiled_divide", layout, tiler)


def flat_divide(layout: Layout, tiler: Sequence[Part]) -> Layout:
    """(M, N, m/M, n/N)."""
    return _tiled("flat_divide", layout, tiler)


def logical_product(layout: Layout, tiler: "Part | Sequence[Part]") -> Layout:
    """(m, n) by a tiler (M, N) gives ((m, M), (n, N)). One layout repeats it as a whole."""
    if isinstance(tiler, Layout | int):
        return _pair("repeat", layout, tiler)
    return _tiled("logical_product", layout, tiler)


def zipped_product(layout: Layout, tiler: Sequence[Part]) -> Layout:
    """((m, n), (M, N))."""
    return _tiled("zipped_product", layout, tiler)


def tiled_product(layout: Layout, tiler: Sequence[Part]) -> Layout:
    """((m, n), M, N)."""
    return _tiled("tiled_product", layout, tiler)


def flat_product(layout: Layout, tiler: Sequence[Part]) -> Layout:
    """(m, n, M, N)."""
    return _tiled("flat_product", layout, tiler)


def blocked_product(block: Layout, pattern: Layout) -> Layout:
    """Copies of a block, side by side in a pattern."""
    return _pair("blocked_product", block, pattern)


def raked_product(block: Layout, pattern: Layout) -> Layout:
    """Copies of a block, interleaved in a pattern."""
    return _pair("raked_product", block, pattern)


def _local(
    name: str, mode: int, layout: Layout, tiler: Sequence[Part], index: Sequence[int]
) -> tuple[Layout, int]:
    divided = flat_divide(layout, tiler).modes
    _check_inside(index, [it.size for it in (divided[: len(tiler)], divided[len(tiler) :])[mode]])
    part, offset = getattr(_core, name)(layout._layout, _tiler(layout, tiler), index)
    return Layout(part), offset


def local_tile(layout: Layout, tiler: Sequence[Part], tile: Sequence[int]) -> tuple[Layout, int]:
    """One tile's layout, and its offset."""
    return _local("local_tile", 1, layout, tiler, tile)


def local_partition(
    layout: Layout, tiler: Sequence[Part], place: Sequence[int]
) -> tuple[Layout, int]:
    """The layout of one place in every tile, and its offset."""
    return _local("local_partition", 0, layout, tiler, place)
