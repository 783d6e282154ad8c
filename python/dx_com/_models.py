"""Models in memory become ONNX files."""

import os
import sys
from pathlib import Path
from typing import Any

from dx_com._flags import Shapes
from dx_com._loader import Loader
from dx_com.errors import UsageError, _message


def is_file(model: object) -> bool:
    return isinstance(model, str | os.PathLike)


def _is_torch(model: object) -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and isinstance(model, torch.nn.Module | torch.export.ExportedProgram))


def name_of(model: Any) -> str:
    """The stem of its files."""
    if is_file(model):
        return Path(model).stem
    return type(model).__name__ if _is_torch(model) and hasattr(model, "forward") else "model"


def as_file(model: Any, folder: Path, loader: Loader | None, shapes: Shapes) -> Path:
    """A file stays where it is, and any other model is written in `folder`."""
    if is_file(model):
        return Path(model)
    path = folder / f"{name_of(model)}.onnx"
    if _is_torch(model):
        from dx_com import _torch

        _torch.export(model, path, loader, shapes)
    elif hasattr(model, "SerializeToString"):
        path.write_bytes(model.SerializeToString())
    else:
        fix = "give a path, an onnx.ModelProto, a torch.nn.Module or an ExportedProgram"
        raise UsageError(_message(f"the model cannot be a {type(model).__name__}", fix=fix))
    return path
