"""`compile`, with DX-COM's parameters in their order."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dx_com import _core, _models
from dx_com._flags import Shapes, StrPath, logger, shape_entries, words
from dx_com._kernel import KernelOp
from dx_com._loader import Loader, spool
from dx_com._program import Program
from dx_com._reports import Report
from dx_com.errors import AccuracyWarning, CompileError, ConfigError, UsageError, _Raising


def compile(
    model: Any,
    output_dir: StrPath,
    config: StrPath | Mapping[str, Any] | None = None,
    dataloader: Iterable[Any] | None = None,
    calibration_method: str | None = None,
    calibration_num: int | None = None,
    quantization_device: str | None = None,
    opt_level: int | None = None,
    aggressive_partitioning: bool = False,
    input_nodes: Sequence[str] | None = None,
    output_nodes: Sequence[str] | None = None,
    enhanced_scheme: Mapping[str, Any] | None = None,
    gen_log: bool = False,
    float64_calibration: bool = False,
    *,
    target: StrPath | None = None,
    optimize: str | None = None,
    precision: str | None = None,
    precision_budget: float | None = None,
    precisions_from: StrPath | None = None,
    calibration_data: StrPath | None = None,
    calibration_table: StrPath | None = None,
    bare_calibration: bool = False,
    skip_methods: Sequence[str] | None = None,
    random_calibration: bool = False,
    input_shape: Shapes | None = None,
    preprocess: str | None = None,
    export_qdq: bool = False,
    qdq_profile: str | None = None,
    export_html: bool = False,
    dump_ir: StrPath | None = None,
    kernels: Sequence[KernelOp] = (),
    no_cache: bool = False,
    threads: int | None = None,
) -> Program:
    """Quantizes and compiles a model, and writes its program in `output_dir`.

    `model` is an ONNX file, an `onnx.ModelProto`, a `torch.nn.Module` or an `ExportedProgram`.
    `dataloader` is any iterable of arrays, tensors, tuples or dicts, in batches of any size.
    `kernels` compute custom ops, or take the place of standard ones.
    The other parameters are the flags of `dx_com compile`, and None leaves a flag out.
    """
    flags = {name: value for name, value in locals().items() if name not in _NOT_FLAGS}
    flags["enhanced_scheme"] = list(enhanced_scheme or []) or None
    if quantization_device not in (None, "cpu"):
        logger.info("quantization_device has no effect here: calibration runs on the CPU")
    if not all(isinstance(it, KernelOp) for it in kernels):
        raise UsageError("each of kernels is what a kernel's as_op gives")
    if kernels and flags["calibration_table"]:
        raise UsageError("a calibration table lacks the kernels' tensors; give samples instead")
    if kernels and float64_calibration:
        raise UsageError("float64_calibration runs in a new process, which would lack the kernels")
    with tempfile.TemporaryDirectory(prefix="dx_com-") as folder:
        given = Files.of(model, config, dataloader, input_shape or {}, flags, Path(folder))
        job = given.words(flags)
        nodes = _names(input_nodes), _names(output_nodes)
        if float64_calibration:
            report, doubts = _in_new_process(job, *nodes)
        else:
            report, doubts = _in_process(job, *nodes, kernels)
        path, source = Path(report["program"]), given.model
        if not _models.is_file(model):
            source = _keep(source, path.with_suffix(".source.onnx"))
    for doubt in doubts:
        warnings.warn(doubt, AccuracyWarning, stacklevel=2)
    return Program(path, model=source, report=report, kernels=kernels)


_NOT_FLAGS = (
    *("model", "config", "dataloader", "quantization_device"),
    *("input_nodes", "output_nodes", "input_shape", "kernels"),
)


@dataclass(frozen=True)
class Files:
    """All that a compilation was given in memory, as the command line takes it."""

    model: Path
    config: StrPath | None
    shapes: Shapes
    samples: Path | None = None

    def words(self, flags: Mapping[str, Any]) -> list[str]:
        own = words(model_path=self.model, config_path=self.config, calibration_data=self.samples)
        return words(**flags) + own + words(input_shape=shape_entries(self.shapes) or None)

    def compilation(self, flags: Mapping[str, Any]) -> _core.Compilation:
        with _Raising(ConfigError):
            return _core.Compilation(self.words(flags))

    @staticmethod
    def of(
        model: Any,
        config: StrPath | Mapping[str, Any] | None,
        dataloader: Iterable[Any] | None,
        shapes: Shapes,
        flags: Mapping[str, Any],
        folder: Path,
    ) -> "Files":
        config = config_file(config, folder)
        # Wrong options are told before the loader is used up.
        asked = Files(Path("model"), config, shapes).compilation(flags)
        loader = None if dataloader is None else Loader(dataloader)
        path = _models.as_file(model, folder, loader, asked.shapes())
        if not loader:
            return Files(path, config, shapes)
        with _Raising(CompileError):
            declared = _core.declared_shapes(path)
        fixed = loader.shapes_for({n: asked.shapes().get(n, it) for n, it in declared.items()})
        spool(loader, fixed, folder / "samples", asked.sample_limit())
        return Files(path, config, {**shapes, **fixed}, folder / "samples")


def config_file(config: StrPath | Mapping[str, Any] | None, folder: Path) -> StrPath | None:
    if not isinstance(config, Mapping):
        return config
    (folder / "config.json").write_text(json.dumps(config, default=_plain))
    return folder / "config.json"


def _plain(value: Any) -> Any:
    """Paths and NumPy's numbers, for JSON."""
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


def _names(nodes: Sequence[str] | None) -> list[str]:
    return [nodes] if isinstance(nodes, str) else list(nodes or [])


def _keep(file: Path, path: Path) -> Path:
    """Whole or not at all."""
    with tempfile.TemporaryDirectory(prefix=".dx_com-", dir=path.parent) as beside:
        return Path(shutil.move(file, beside)).replace(path)


def _in_process(
    job: list[str], first: list[str], last: list[str], kernels: Sequence[KernelOp]
) -> tuple[Report, list[str]]:
    doubts: list[str] = []

    def tell(kind: str, text: str) -> None:
        if kind == "warning":
            doubts.append(text)
        else:
            logger.info("%s", text)

    with _Raising(CompileError):
        compilation = _core.Compilation(job)
        compilation.cut(first, last)
        return Report(*compilation.run(tell, [it._entry() for it in kernels])), doubts


def _in_new_process(job: list[str], first: list[str], last: list[str]) -> tuple[Report, list[str]]:
    """The C library picks its mathematics as a process starts, so this one cannot be portable."""
    cuts = words(compile_input_nodes=first, compile_output_nodes=last)
    command = [str(Path(__file__).parent / "bin/dx_com"), "compile", *job, *cuts, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    said, _, error = done.stderr.partition("dx_com: error: ")
    if done.returncode != 0:
        raise CompileError(error.strip() or f"dx_com ended with status {done.returncode}")
    parts = re.split(r"^(note|warning): ", said, flags=re.MULTILINE)
    lines = list(zip(parts[1::2], map(str.strip, parts[2::2]), strict=True))
    for note in [text for kind, text in lines if kind == "note"]:
        logger.info("%s", note)
    return Report(done.stdout, done.stdout), [text for kind, text in lines if kind == "warning"]
