"""The simulator behind the methods of ONNX Runtime's session."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dx_com._arrays import Array
from dx_com._flags import StrPath
from dx_com._program import Port, Program
from dx_com.errors import InputError, _message


@dataclass(frozen=True)
class NodeArg:
    name: str
    #: With None for a size that depends on the data.
    shape: list[int | None]
    #: Such as "tensor(float)".
    type: str


def _described(port: Port) -> NodeArg:
    kind = port.dtype.name.replace("float32", "float")
    return NodeArg(
        port.name, [size if size >= 0 else None for size in port.shape], f"tensor({kind})"
    )


class InferenceSession:
    """Takes a program where `onnxruntime.InferenceSession` takes a model, and ignores the rest."""

    def __init__(self, program: StrPath | Program, *_arguments: Any, **_options: Any) -> None:
        self.program = program if isinstance(program, Program) else Program.load(program)

    def get_inputs(self) -> list[NodeArg]:
        return [_described(port) for port in self.program.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_described(port) for port in self.program.outputs]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Array]:
        outputs = self.program.run(input_feed)
        names = output_names or [port.name for port in self.program.outputs]
        if unknown := [name for name in names if name not in outputs]:
            cause = f"it gives {list(outputs)}"
            raise InputError(_message(f"the program has no output '{unknown[0]}'", cause))
        return [outputs[name] for name in names]
