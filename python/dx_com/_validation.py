"""Validation on a data loader, and with the user's own metric."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from dx_com import _core
from dx_com._arrays import Array
from dx_com._flags import Shapes, StrPath, logger, words
from dx_com._loader import Loader, joined, spool
from dx_com._models import is_file
from dx_com._reports import Report
from dx_com.errors import InputError, UsageError, _message, _Raising

#: From outputs and labels to a score. With several outputs, they come in a dict by name.
Metric: TypeAlias = Callable[[Any, Any], float]


@dataclass(frozen=True)
class Data:
    samples: Path
    #: A file, values in memory, or None.
    labels: Any

    @staticmethod
    def of(samples: StrPath | Iterable[Any], labels: Any, shapes: Shapes, folder: Path) -> "Data":
        """Spools a loader into `folder`."""
        if labels is not None and not is_file(labels):
            labels = joined([labels])
        if isinstance(samples, str | os.PathLike):
            return Data(Path(samples), labels)
        loader = Loader(samples)
        shapes = loader.shapes_for(shapes)
        own = joined(spool(loader, shapes, folder / "test"))
        if own is not None:
            # A model with a fixed batch leaves some over, and those have no outputs.
            own = own[: len(own) - len(own) % batch_in(shapes)]
        return Data(folder / "test", own if labels is None else labels)


def batch_in(shapes: Shapes) -> int:
    return next((shape[0] for shape in shapes.values() if len(shape)), 1)


def classes_in(labels: Any) -> Array | None:
    """If they are one whole number for each sample."""
    is_list = isinstance(labels, np.ndarray) and labels.size == len(labels)
    return labels.astype(int).ravel() if is_list and (labels % 1 == 0).all() else None


def _top1(outputs: Any, classes: Array) -> float:
    scores = next(iter(outputs.values())) if isinstance(outputs, dict) else outputs
    return float(100 * np.mean(scores.reshape(len(classes), -1).argmax(1) == classes))


def _together(samples: list[list[Array]], names: Sequence[str]) -> Any:
    """Outputs whose shapes depend on the data stay lists."""
    outputs = [
        np.concatenate(list(map(np.atleast_1d, parts)))
        if len({part.shape for part in parts}) == 1
        else list(parts)
        for parts in zip(*samples, strict=True)
    ]
    return outputs[0] if len(names) == 1 else dict(zip(names, outputs, strict=True))


@dataclass(frozen=True)
class Validation:
    flags: list[str]
    #: The outputs' names, and how many of the loader's samples make one run.
    names: Sequence[str]
    batch: int
    kernels: list[Any]

    def _validate(self, flags: list[str], sink: Any = None) -> tuple[str, str]:
        with _Raising(InputError):
            report, notes = _core.validate(flags, self.kernels, sink)
        for note in notes:
            logger.warning("%s", note)
        return report

    def run(self, data: Data, metric: Metric | None, folder: Path) -> Report:
        flags, labels = self.flags + words(input=data.samples), data.labels
        if metric and is_file(labels):
            if Path(labels).suffix != ".npy":
                raise UsageError(_message("a metric takes labels in memory, or in a .npy file"))
            labels = np.load(labels)
        if metric:
            return self._score(flags, labels, metric, "metric")
        if is_file(labels):
            return Report(*self._validate(flags + words(labels=labels)))
        if (classes := classes_in(labels)) is None:
            return Report(*self._validate(flags))
        if self.batch > 1:
            return self._score(flags, classes, _top1, "top1")
        np.save(folder / "labels.npy", classes)
        return Report(*self._validate(flags + words(labels=folder / "labels.npy")))

    def _score(self, flags: list[str], labels: Any, metric: Metric, key: str) -> Report:
        sides: tuple[list[list[Array]], ...] = [], []

        def sink(real: list[Array], simulated: list[Array]) -> None:
            if not real:
                raise UsageError(_message("a program with a 'ppu' cannot be scored"))
            sides[0].append(real)
            sides[1].append(simulated)

        figures, text = self._validate(flags, sink)
        if labels is not None and len(labels) != len(sides[0]) * self.batch:
            cause = f"there are {len(labels)}, for {len(sides[0]) * self.batch} samples"
            raise InputError(_message("the labels do not match the samples", cause))
        real, integer = (float(metric(_together(side, self.names), labels)) for side in sides)
        figures = json.dumps(json.loads(figures) | {f"{key}_float": real, f"{key}_int8": integer})
        return Report(figures, f"{text}{'Score':13}{key} float {real:.6g}, int8 {integer:.6g}\n")
