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
from dx_com._reports import Report
from dx_com.errors import InputError, UsageError, _message, _Raising

#: From outputs and labels to a score. With several outputs, they come in a dict by name.
Metric: TypeAlias = Callable[[Any, Any], float]


@dataclass(frozen=True)
class Data:
    samples: Path
    #: A file, values in memory, or None.
    labels: Any
    #: For the files that are still to be written.
    folder: Path

    @staticmethod
    def of(samples: StrPath | Iterable[Any], labels: Any, shapes: Shapes, folder: Path) -> "Data":
        if labels is not None and not isinstance(labels, str | os.PathLike):
            labels = joined([labels])
        if isinstance(samples, str | os.PathLike):
            return Data(Path(samples), labels, folder)
        own = joined(spool(Loader(samples), shapes, folder / "test"))
        # Only a model with a fixed batch leaves some over, and those have no outputs.
        batch = next((shape[0] for shape in shapes.values() if len(shape)), 1)
        if own is not None and batch > 1:
            own = own[: len(own) - len(own) % batch]
        return Data(folder / "test", own if labels is None else labels, folder)

    def label_file(self, has_metric: bool) -> StrPath | None:
        """Without a metric, a whole number for each sample is its class."""
        if self.labels is None or isinstance(self.labels, str | os.PathLike):
            return self.labels
        is_array = isinstance(self.labels, np.ndarray)
        if has_metric or not is_array or self.labels.dtype.kind not in "iu":
            return None
        if self.labels.size != len(self.labels):
            return None
        np.save(self.folder / "labels.npy", self.labels.ravel())
        return self.folder / "labels.npy"


def _together(samples: list[list[Array]], names: Sequence[str]) -> Any:
    """Outputs whose shapes depend on the data stay lists."""
    outputs = [
        np.concatenate(list(map(np.atleast_1d, parts)))
        if len({part.shape for part in parts}) == 1
        else list(parts)
        for parts in zip(*samples, strict=True)
    ]
    return outputs[0] if len(names) == 1 else dict(zip(names, outputs, strict=True))


def run(flags: list[str], data: Data, metric: Metric | None, names: Sequence[str]) -> Report:
    outputs: dict[str, list[list[Array]]] = {"float": [], "int8": []}

    def sink(real: list[Array], simulated: list[Array]) -> None:
        if not real:
            raise UsageError(_message("a program with a 'ppu' cannot be scored"))
        outputs["float"].append(real)
        outputs["int8"].append(simulated)

    job = flags + words(input=data.samples, labels=data.label_file(metric is not None))
    with _Raising(InputError):
        (figures, text), notes = _core.validate(job, sink if metric else None)
    for note in notes:
        logger.warning("%s", note)
    if not metric:
        return Report(figures, text)
    real, integer = (float(metric(_together(it, names), data.labels)) for it in outputs.values())
    figures = json.dumps(json.loads(figures) | {"metric_float": real, "metric_int8": integer})
    return Report(figures, f"{text}{'Metric':13}float {real:.6g}, int8 {integer:.6g}\n")
