"""PyTorch's models come in through its own ONNX exporter. Only such a model imports this."""

import copy
import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from dx_com._flags import Shapes
from dx_com._loader import LABEL_KEYS, Loader, batch_of
from dx_com.errors import CompileError, InputError, UsageError, _message


def _parameters(model: torch.nn.Module) -> list[inspect.Parameter]:
    parameters = inspect.signature(model.forward).parameters.values()
    return [it for it in parameters if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)]


def _names_in(item: Any, parameters: list[inspect.Parameter]) -> list[str]:
    """The parameters that a batch feeds. Optional labels are for training, and feed none."""
    names = [it.name for it in parameters if it.default is it.empty or it.name not in LABEL_KEYS]
    required = [it.name for it in parameters if it.default is it.empty] or names[:1] or ["input"]
    is_flat = isinstance(item, tuple | list) and len(item) > 0
    if is_flat and isinstance(item[0], Mapping | tuple | list):
        item, is_flat = item[0], False
    if isinstance(item, Mapping):
        return [name for name in names if name in item] or required
    if not is_flat and isinstance(item, tuple | list):
        if not parameters:
            return [f"input{index}" for index in range(len(item))]
        return names[: len(item)] if len(item) <= len(names) else required
    if is_flat and len(item) > len(required) + 1 and len(names) > len(required):
        cause = f"it gives {len(item)} things at a time, and '{names[len(required)]}' is optional"
        fix = "give a dict by parameter, or a pair of a tuple of inputs and the labels"
        raise InputError(_message("it is unclear what the dataloader feeds", cause, fix))
    return required


def _first_sample(model: torch.nn.Module, loader: Loader, shapes: Shapes) -> dict[str, Any]:
    names = _names_in(loader.first, _parameters(model))
    # Shapes under other names than the parameters' say what all the inputs are called.
    names = names if set(shapes) <= set(names) else list(shapes)
    is_unbatched = isinstance(loader.source, Dataset) and hasattr(loader.source, "__len__")
    examples = {}
    for name, array in batch_of(loader.first, names).inputs.items():
        sample = array[None] if is_unbatched or array.ndim == 0 else array[:1]
        examples[name] = torch.tensor(np.resize(sample, shapes.get(name, sample.shape)))
    return examples


def _examples(model: torch.nn.Module, loader: Loader | None, shapes: Shapes) -> dict[str, Any]:
    """One sample, on the model's device and with reals in its type."""
    if loader:
        examples = _first_sample(model, loader, shapes)
    elif shapes:
        examples = {name: torch.zeros(tuple(shape)) for name, shape in shapes.items()}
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


def _output_names(model: Any, arguments: Any, keywords: dict[str, Any]) -> list[str] | None:
    """The keys, if it gives a dict of tensors."""
    try:
        with torch.no_grad():
            result = model(*arguments, **keywords)
    except Exception as error:
        given = [f"{tuple(it.shape)} {it.dtype}" for it in [*arguments, *keywords.values()]]
        fix = "give a dataloader whose batches it takes, with samples on their first axis"
        raise CompileError(
            _message(f"the module cannot run on {given}", str(error), fix)
        ) from error
    is_named = isinstance(result, Mapping) and all(map(torch.is_tensor, result.values()))
    return list(map(str, result)) if is_named else None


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
    if any(it.dtype == torch.bfloat16 for it in model.parameters()):
        # ONNX Runtime, which `validate` compares with, has few ops for that type.
        model = copy.deepcopy(model).float()
    examples = _examples(model, loader, shapes)
    parameters = [it.name for it in _parameters(model)]
    by_name = list(examples) != parameters[: len(examples)] and set(examples) <= set(parameters)
    if by_name:
        examples = {name: examples[name] for name in parameters if name in examples}
    arguments, keywords = ((), examples) if by_name else (tuple(examples.values()), {})
    with _evaluating(model):
        outputs = _output_names(model, arguments, keywords)
        _export(
            model,
            path,
            arguments,
            kwargs=keywords,
            input_names=list(examples),
            output_names=outputs,
        )
