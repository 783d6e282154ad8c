"""PyTorch's models come in through its own ONNX exporter. Only such a model imports this."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from dx_com._flags import Shapes
from dx_com._loader import Loader, batch_of
from dx_com.errors import CompileError, UsageError, _message


def _parameters(model: torch.nn.Module) -> list[inspect.Parameter]:
    parameters = inspect.signature(model.forward).parameters.values()
    return [it for it in parameters if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)]


def _names_in(item: Any, parameters: list[inspect.Parameter]) -> list[str]:
    """The parameters that a batch feeds. Labels are for training, and so feed none."""
    while isinstance(item, tuple | list) and item and isinstance(item[0], Mapping):
        item = item[0]
    if isinstance(item, Mapping):
        fed = [it.name for it in parameters if it.name in item]
        if named := [name for name in fed if name not in ("label", "labels")]:
            return named
    required = [it.name for it in parameters if it.default is it.empty]
    return required or [parameters[0].name if parameters else "input"]


def _examples(model: torch.nn.Module, loader: Loader | None, shapes: Shapes) -> dict[str, Any]:
    """One sample, on the model's device and with reals in its type."""
    if loader:
        batch = batch_of(loader.first, list(shapes) or _names_in(loader.first, _parameters(model)))
        examples = {}
        for name, array in batch.inputs.items():
            tensor = torch.tensor(array[:1] if name not in shapes else array.flat[0])
            examples[name] = tensor.expand(*shapes[name]).clone() if name in shapes else tensor
    elif shapes:
        examples = {name: torch.zeros(*shape) for name, shape in shapes.items()}
    else:
        fix = "give a dataloader, input_shape, or a config with 'inputs'"
        raise UsageError(_message("a module needs the shapes of its inputs", fix=fix))
    like = next((it for it in model.parameters() if it.is_floating_point()), torch.zeros(()))
    return {
        name: it.to(like.device, like.dtype if it.is_floating_point() else it.dtype)
        for name, it in examples.items()
    }


@contextmanager
def _evaluating(model: torch.nn.Module) -> Iterator[None]:
    """Each submodule gets its own mode back, since some may be frozen."""
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        yield
    finally:
        for module, mode in modes.items():
            module.training = mode


def _export(model: Any, path: Path, *arguments: Any, **options: Any) -> None:
    try:
        program = torch.onnx.export(model, *arguments, dynamo=True, verbose=False, **options)
        assert program, "the exporter gives a program when it is given no file"
        program.save(path, external_data=False)
    except (torch.onnx.OnnxExporterError, ImportError) as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        fix = "install onnxscript" if isinstance(error, ImportError) else "see the error above"
        raise CompileError(_message("PyTorch cannot export the model", cause, fix)) from error


def export(model: Any, path: Path, loader: Loader | None, shapes: Shapes) -> None:
    if isinstance(model, torch.export.ExportedProgram):
        return _export(model, path)
    examples = _examples(model, loader, shapes)
    parameters = [it.name for it in _parameters(model)]
    by_name = list(examples) != parameters[: len(examples)] and set(examples) <= set(parameters)
    if by_name:
        examples = {name: examples[name] for name in parameters if name in examples}
    arguments, keywords = ((), examples) if by_name else (tuple(examples.values()), {})
    with _evaluating(model):
        _export(model, path, arguments, kwargs=keywords, input_names=list(examples))
