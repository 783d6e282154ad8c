"""Models by targets by options, on any executor."""

import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from dx_com import _core, _models
from dx_com._bundle import Bundle
from dx_com._compile import Files, compile, config_file
from dx_com._flags import Shapes, StrPath
from dx_com._sweep_table import Row, SweepTable
from dx_com._validation import Data, Metric
from dx_com._workbook import columns_of
from dx_com.errors import AccuracyWarning, Error, UsageError

_FIGURES = (
    *("frames", "cycles", "fps", "macs", "mac_utilization", "dram_bytes", "host_ops"),
    *("top1_float", "top1_int8", "map_float", "map_int8", "metric_float", "metric_int8"),
)


@dataclass
class Model:
    """A model of a sweep with its samples, as `compile` and `Program.validate` take them."""

    model: Any
    config: StrPath | Mapping[str, Any] | None = None
    dataloader: Iterable[Any] | None = None
    #: To validate on. With none, the accuracy is that of the compiler's check on its own samples.
    test: StrPath | Iterable[Any] | None = None
    labels: Any = None
    metric: Metric | None = None
    task: str | None = None
    name: str | None = None
    #: More keywords for `compile`, such as `calibration_data`.
    options: Mapping[str, Any] = field(default_factory=dict)


def _bundle_test(model: Model, shapes: Shapes, folder: Path) -> Bundle:
    bundle = Bundle({"metric": model.metric, "task": model.task})
    if model.test is not None:
        data = Data.of(model.test, model.labels, shapes, folder)
        bundle.add_tree("samples", data.samples)
        if isinstance(data.labels, str | os.PathLike):
            bundle.add_tree("labels", data.labels)
        else:
            bundle.values["labels"] = data.labels
    return bundle


def _bundle_model(model: Model, grid: list[Row]) -> tuple[Bundle, Bundle]:
    """For compiling and for validating."""
    options = dict(model.options)
    if "target" in options:
        raise UsageError("a sweep's targets are its second argument, and no option of a model")
    shapes, samples = options.pop("input_shape", {}), options.pop("calibration_data", None)
    flags = {"output_dir": ".", "calibration_data": samples}
    flags["calibration_num"] = options.get("calibration_num")
    with tempfile.TemporaryDirectory(prefix="dx_com-") as name:
        folder = Path(name)
        config = config_file(model.config, folder)
        own = Files(Path("model"), config, shapes).compilation(flags).sample_limit()
        counts = {entry.get("calibration_num") or own for entry in grid}
        # Of a loader each point takes the first samples, and of files an even share of all.
        is_spooled = model.dataloader is not None
        flags["calibration_num"] = max(counts) if is_spooled or len(counts) == 1 else 2**31 - 1
        files = Files.of(model.model, config, model.dataloader, shapes, flags, folder)
        bundle = Bundle({"calibration_num": own, "is_spooled": is_spooled})
        bundle.add_options(options | {"config": files.config, "input_shape": files.shapes})
        bundle.add_file("model", files.model, _core.data_files(files.model))
        compilation = files.compilation(flags)
        try:
            bundle.add_list("calibration_data", compilation.sample_files())
        except Error:
            # The points that need samples say why there are none.
            bundle.values["calibration_data"] = samples
        declared = _core.declared_shapes(files.model)
        fixed = {n: compilation.shapes().get(n, it or []) for n, it in declared.items()}
        return bundle, _bundle_test(model, fixed, folder)


def _measure(bundles: tuple[Bundle, Bundle], point: Bundle, threads: int) -> Row:
    with tempfile.TemporaryDirectory(prefix="dx_com-") as name, warnings.catch_warnings():
        # The table has the SQNR that a warning would give.
        warnings.simplefilter("ignore", AccuracyWarning)
        folder = Path(name)
        options = bundles[0].unpack(folder / "model") | point.unpack(folder / "point")
        if options.pop("is_spooled"):
            for spare in sorted(folder.glob("model/calibration_data/*"))[
                options["calibration_num"] :
            ]:
                spare.unlink()
        program = compile(**({"threads": threads} | options), output_dir=folder / "out")
        program.threads = threads
        test = bundles[1].unpack(folder / "test")
        report = program.validate(**test) if "samples" in test else program.report
    assert report, "a compiled program has its report"
    if not report.get("bit_exact", True):
        raise Error("the simulator is not bit-exact with the integer module")
    parts = [part for output in report["outputs"] for part in [output, *output["parts"]]]
    decibels = [part["sqnr_db"] for part in parts if part["sqnr_db"] is not None]
    figures = {key: report[key] for key in _FIGURES if key in report}
    per_frame = report["cycles"] / report["frames"]
    return {"cycles_per_frame": per_frame, "sqnr_db": min(decibels, default=None)} | figures


class _Processes(ThreadPoolExecutor):
    """Each call gets its own process, so that one that is killed for its memory ends no other."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._pools: list[Any] = []

    def submit(self, call: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        # Unlike the standard pool, it takes a notebook's functions and runs no script twice.
        import loky

        def in_process() -> Any:
            with loky.ProcessPoolExecutor(1) as pool:
                self._pools.append(pool)
                return pool.submit(call, *arguments, **options).result()

        return super().submit(in_process)

    def end(self) -> None:
        """Without waiting for what still runs."""
        self.shutdown(wait=False, cancel_futures=True)
        for pool in self._pools:
            pool.shutdown(kill_workers=True)


def _attempt(call: Callable[..., Any], *arguments: Any) -> Any:
    """A failure is a result, so that it loses no other."""
    try:
        return call(*arguments)
    except Exception as error:
        return error


def _row(outcome: Any) -> Row:
    outcome = outcome if isinstance(outcome, Exception) else _attempt(outcome.result)
    if isinstance(outcome, Exception):
        return {"error": str(outcome) if isinstance(outcome, Error) else repr(outcome)}
    return {**outcome, "error": None}


def _grid(options: Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Any]]) -> list[Row]:
    if not isinstance(options, Mapping):
        return [dict(entry) for entry in options]
    lists = [it if isinstance(it, list | tuple | range) else [it] for it in options.values()]
    return [dict(zip(options, values, strict=True)) for values in product(*lists)]


def _shared(executor: Any, bundles: Any) -> Any:
    """Dask then moves a model once to each worker. Scattered data would die with its worker."""
    if isinstance(bundles, Exception) or not hasattr(executor, "scatter"):
        return bundles
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return executor.submit(tuple, bundles, pure=False)


def _submit(executor: Any, bundles: Any, options: Row, threads: int) -> Any:
    if isinstance(bundles, Exception):
        return bundles
    point = Bundle()
    if "config" in options:
        raise UsageError("a config names samples, so it belongs to a Model and not to the options")
    point.add_options({key: value for key, value in options.items() if value is not None})
    return executor.submit(_measure, bundles, point, threads)


def sweep(
    models: Iterable[Model | StrPath],
    targets: Iterable[StrPath] = ("m1",),
    options: Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Any]] = ({},),
    *,
    executor: Executor | Any = None,
    threads: int = 1,
) -> SweepTable:
    """Compiles each model for each target with each of the options, and measures it.

    `options` is a list of keywords for `compile`, or a dict of lists to combine. `executor` is any
    of `concurrent.futures`, or a Dask client; by default, local processes. `threads` is by point.
    """
    grid = _grid(options)
    points = list(product([targets] if isinstance(targets, str | os.PathLike) else targets, grid))
    pending = []
    with ExitStack() as stack:
        if executor is None:
            executor = _Processes(max(len(os.sched_getaffinity(0)) // max(threads, 1), 1))
            stack.callback(executor.end)
        for model in (it if isinstance(it, Model) else Model(it) for it in models):
            bundles = _shared(executor, _attempt(_bundle_model, model, grid))
            for target, entry in points:
                name = model.name or _models.name_of(model.model)
                future = _attempt(_submit, executor, bundles, {"target": target} | entry, threads)
                if not isinstance(future, Exception):
                    stack.callback(future.cancel)
                pending.append(({"model": name, "target": os.fspath(target)} | entry, future))
        rows = [point | _row(future) for point, future in pending]
    return SweepTable(rows, ["model", "target", *columns_of(grid)])
