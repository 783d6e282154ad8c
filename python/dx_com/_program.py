"""A compiled program, and the simulator that runs it."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dx_com import _core, _models
from dx_com._arrays import TYPES, Array, as_array, as_input
from dx_com._flags import StrPath, logger, words
from dx_com._loader import Loader
from dx_com._reports import Profile, Report
from dx_com._validation import Data, Metric, Validation, batch_in, classes_in
from dx_com.errors import InputError, ProgramError, UsageError, _message, _Raising

if TYPE_CHECKING:
    from dx_com._kernel import KernelOp


@dataclass(frozen=True)
class Port:
    """An input or an output, as the ONNX model has it. A size that depends on the data is -1."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


def _ports(entries: list[tuple[str, list[int], str]]) -> tuple[Port, ...]:
    return tuple(Port(name, tuple(shape), TYPES[kind]) for name, shape, kind in entries)


class Program:
    """A `.npu` file. Threads may share it, and it runs without the GIL."""

    def __init__(
        self,
        path: StrPath,
        *,
        model: StrPath | None = None,
        report: Report | None = None,
        kernels: Sequence["KernelOp"] = (),
    ) -> None:
        self.path = Path(path).absolute()
        #: The float model that `validate` compares with, if it is known.
        self.model = None if model is None else Path(model).absolute()
        #: Their references stand for their ops in that model.
        self.kernels = list(kernels)
        #: What `compile` found, if this came from it.
        self.report = report
        #: The most threads to use, or 0 for one on each processor.
        self.threads = 0
        with _Raising(ProgramError):
            self._hash = _core.file_hash(self.path)
            self._runner = _core.Runner(self.path)
        self.inputs = _ports(self._runner.inputs())
        self.outputs = _ports(self._runner.outputs())

    @classmethod
    def load(cls, path: StrPath, *, model: StrPath | None = None) -> "Program":
        """Reads, checks and times a program."""
        program = cls(path, model=model)
        with _Raising(ProgramError):
            program._runner.prepare()
        return program

    def __repr__(self) -> str:
        return f"Program({str(self.path)!r})"

    @property
    def performance(self) -> Report:
        """The modelled `cycles`, `fps` and other figures of one run."""
        with _Raising(ProgramError):
            return Report(*self._runner.performance())

    def run(self, inputs: Mapping[str, Any] | Sequence[Any] | Any) -> dict[str, Array]:
        """The model's outputs for its inputs: a dict, a list in their order, or the only array.

        A first axis of N, where the model has 1, holds N samples. The outputs are then joined.
        """
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = [port.name for port in self.inputs]
            if len(values) != len(names):
                summary = f"{len(values)} arrays cannot feed the inputs {names}"
                raise InputError(_message(summary, fix="give an array for each input"))
            inputs = dict(zip(names, values, strict=True))
        arrays = {str(name): as_input(value, name) for name, value in inputs.items()}
        with _Raising(InputError):
            return self._runner.run(arrays, self.threads)

    def run_image(self, image: StrPath | Array) -> dict[str, Array]:
        """Runs an image file, or OpenCV's bytes in BGR order, through the preprocessing."""
        with _Raising(InputError):
            if isinstance(image, str | os.PathLike):
                return self._runner.run_image_file(Path(image), self.threads)
            return self._runner.run_image(_pixels(image), self.threads)

    def validate(
        self,
        samples: StrPath | Iterable[Any],
        labels: StrPath | Any = None,
        *,
        model: Any = None,
        metric: Metric | None = None,
        task: str | None = None,
        layers: bool = False,
        draw: StrPath | None = None,
    ) -> Report:
        """Compares the simulator with the integer module and with the float model.

        `samples` is a file, a folder or a data loader. `metric(outputs, labels)` gets all the
        samples' outputs at once, and gives `metric_float` and `metric_int8`.
        """
        self._check_file()
        reference = self.model if model is None else model
        if reference is None:
            fix = "give it as model=, here or to Program.load"
            raise UsageError(_message("validate needs the float model", fix=fix))
        shapes = {port.name: port.shape for port in self.inputs}
        zeros = Loader([{port.name: np.zeros(port.shape, port.dtype) for port in self.inputs}])
        with tempfile.TemporaryDirectory(prefix="dx_com-") as name:
            folder = Path(name)
            data = Data.of(samples, labels, shapes, folder)
            is_given = labels is not None and not _models.is_file(labels)
            if is_given and not metric and classes_in(data.labels) is None:
                raise UsageError(_message("the labels are no classes", fix="give a metric too"))
            path = _models.as_file(reference, folder, zeros, shapes)
            flags = words(
                model_path=path, task=task, layers=layers, draw=draw, threads=self.threads
            )
            names = [port.name for port in self.outputs]
            validation = Validation(
                [str(self.path), *flags],
                names,
                batch_in(shapes),
                [it._entry() for it in self.kernels],
            )
            return validation.run(data, metric, folder)

    def profile(
        self,
        output_dir: StrPath | None = None,
        *,
        samples: StrPath | None = None,
        what_if: bool = False,
        regions: Mapping[str, str] | None = None,
    ) -> Profile:
        """Where the cycles go. With `output_dir` it also writes the files of `dx_com profile`.

        `samples` add each layer's error, and `regions` give names to patterns of nodes.
        """
        self._check_file()
        flags = words(
            output_dir=output_dir or ".",
            model_path=self.model,
            input=samples,
            what_if=what_if,
            regions=[f"{name}={pattern}" for name, pattern in (regions or {}).items()],
            threads=self.threads,
        )
        with _Raising(InputError):
            report, notes, page = _core.profile([str(self.path), *flags], output_dir is not None)
        for note in notes:
            logger.warning("%s", note)
        return Profile(*report, page)

    def _check_file(self) -> None:
        """For the commands that read it again."""
        with _Raising(ProgramError):
            if _core.file_hash(self.path) != self._hash:
                fix = "give each program its own output_dir, or load the new one"
                raise ProgramError(_message(f"'{self.path}' is another program by now", fix=fix))


def _pixels(image: Any) -> Array:
    """Grey and BGRA become BGR, as when a file is read."""
    pixels = np.atleast_3d(as_array(image))
    is_image = isinstance(image, np.ndarray) and image.ndim in (2, 3) and image.size > 0
    if not is_image or pixels.dtype != np.uint8 or pixels.shape[2] not in (1, 3, 4):
        cause = f"it is a {type(image).__name__} of {pixels.shape} {pixels.dtype}"
        fix = "give a path, or rows x columns x BGR bytes as from cv2.imread"
        raise InputError(_message("that is not an OpenCV image", cause, fix))
    return as_input(np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3)), "image")
