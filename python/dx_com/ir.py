"""The compiler's MLIR: import a model, look at its ops, and run passes by name."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from dx_com import _core, _models
from dx_com._flags import Shapes
from dx_com.errors import CompileError, _Raising

__all__ = ["Module", "Op", "Value", "import_model", "parse"]


class Value(NamedTuple):
    #: As it is printed, such as "%3".
    name: str
    type: str


@dataclass(frozen=True)
class Op:
    """A description, which stays as it is when its module changes."""

    name: str
    operands: tuple[Value, ...]
    results: tuple[Value, ...]
    #: Each as it is printed.
    attributes: dict[str, str]
    #: The ONNX nodes that it comes from.
    nodes: tuple[str, ...]
    text: str

    def __str__(self) -> str:
        return self.text


class Module:
    def __init__(self, module: _core.Module) -> None:
        self._module = module

    def walk(self) -> Iterator[Op]:
        """The ops inside its functions, in order."""
        for name, operands, results, attributes, nodes, text in self._module.ops():
            reads, gives = (tuple(map(Value._make, values)) for values in (operands, results))
            yield Op(name, reads, gives, attributes, tuple(nodes), text)

    def run(self, pipeline: str) -> "Module":
        """Runs passes such as "npu-channels-last,npu-fuse". A failure changes nothing."""
        with _Raising(CompileError):
            self._module.run(pipeline)
        return self

    def text(self) -> str:
        """With the weights and the nodes' names, for `parse` and `dx-opt`."""
        return self._module.text(True)

    def __repr__(self) -> str:
        return self._module.text(False)


def import_model(model: Any, input_shape: Shapes | None = None) -> Module:
    """The float `npu` module of any model that `compile` takes."""
    shapes = {name: list(shape) for name, shape in (input_shape or {}).items()}
    with tempfile.TemporaryDirectory(prefix="dx_com-") as folder, _Raising(CompileError):
        return Module(
            _core.import_model(_models.as_file(model, Path(folder), None, shapes), shapes)
        )


def parse(source: str | bytes) -> Module:
    """From text, or from the bytes of a `.mlirbc` file."""
    with _Raising(CompileError):
        return Module(_core.parse_module(source.encode() if isinstance(source, str) else source))
