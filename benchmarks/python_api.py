"""Times the Python package beside the command line, and the cache, and prints a Markdown table.

python benchmarks/python_api.py --case MODEL.onnx CONFIG.json [--case ...]
"""

import argparse
import os
import subprocess
import tempfile
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path

import dx_com
import numpy as np
import onnx.parser
from commands import print_table

DX_COM = Path(dx_com.__file__).parent / "bin/dx_com"


def fastest(work: Callable[[], object], repeats: int, calls: int = 1) -> float:
    return min(timeit.repeat(work, repeat=repeats, number=calls)) / calls


def command(*words: str | Path) -> None:
    subprocess.run([DX_COM, *words], check=True, capture_output=True)


def measure(model: Path, config: Path, out: Path, repeats: int) -> dict[str, str]:
    def pair(shell: Callable[[], object], python: Callable[[], object]) -> str:
        return f"{fastest(shell, repeats):.2f} s; {fastest(python, repeats):.2f} s"

    compiling: list[str | Path] = ["compile", "-m", model, "-c", config, "-o", out]
    column = {
        "`compile`": pair(
            lambda: command(*compiling, "--no_cache"),
            lambda: dx_com.compile(model, out, config, no_cache=True),
        )
    }
    program = dx_com.compile(model, out, config)
    column["`compile` from the cache"] = pair(
        lambda: command(*compiling), lambda: dx_com.compile(model, out, config)
    )
    shape = (200, *program.inputs[0].shape[1:])
    np.save(out / "x.npy", np.random.default_rng(0).random(shape, np.float32))
    column["Loading and simulating 200 samples"] = pair(
        lambda: command("simulate", program.path, "--input", out / "x.npy", "-o", out / "results"),
        lambda: dx_com.Program.load(program.path).run(np.load(out / "x.npy", mmap_mode="r")),
    )
    return column


def call_seconds(out: Path) -> float:
    """A whole `run` of a network that does next to nothing, which bounds what Python adds."""
    graph = "tiny (float[1, 8] x) => (float[1, 8] y) { y = Relu(x) }"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 19]> {graph}')
    program = dx_com.compile(model, out, random_calibration=True)
    inputs = {"x": np.ones((1, 8), np.float32)}
    return fastest(lambda: program.run(inputs), repeats=5, calls=2000)


def main() -> None:
    parser = argparse.ArgumentParser(description="Times the Python package.")
    parser.add_argument("--case", type=Path, nargs=2, action="append", required=True)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()

    warnings.simplefilter("ignore", dx_com.AccuracyWarning)
    with tempfile.TemporaryDirectory() as name:
        os.environ["XDG_CACHE_HOME"] = name
        print(f"One `run`: {call_seconds(Path(name)) * 1e6:.0f} microseconds\n")
        columns = {
            f"`{model.stem}`": measure(model, config, Path(name), options.repeats)
            for model, config in options.case
        }
    print_table("Command line; Python", columns)


if __name__ == "__main__":
    main()
