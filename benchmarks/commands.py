"""Times every command of dx_com, with its peak memory, and prints Markdown tables.

    python benchmarks/commands.py --case MODEL.onnx CONFIG.json TEST_SAMPLES [--case ...]
    python benchmarks/commands.py --growth

It imports nothing large, since a child's peak memory starts at its parent's.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
Words = list[str | Path]

# Layers, height, width and samples.
SIZES = {
    "20 layers, 64 x 64 pixels, 32 samples": (20, 64, 64, 32),
    "Ten times the layers": (200, 64, 64, 32),
    "Ten times the pixels": (20, 160, 256, 32),
    "Ten times the samples": (20, 64, 64, 320),
}


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


@dataclass(frozen=True)
class Runner:
    program: Path
    repeats: int

    def once(self, words: Words) -> Cost:
        with tempfile.TemporaryFile() as log:
            start = time.perf_counter()
            child = subprocess.Popen([self.program, *words], stdout=log, stderr=log)
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
            if status != 0:
                log.seek(0)
                sys.exit(log.read().decode(errors="replace"))
        return Cost(seconds, usage.ru_maxrss * 1024 / 1e6)

    def __call__(self, *words: str | Path) -> Cost:
        """The fastest of the runs, which is the one with least noise."""
        return min((self.once(list(words)) for _ in range(self.repeats)), key=lambda it: it.seconds)


def commands(model: Path, source: Words, samples: Path, out: Path) -> dict[str, Words]:
    """In an order in which each finds its files."""
    program = out / f"{model.stem}.npu"
    given: Words = ["-m", model, *source, "--no_cache"]
    return {
        "compile --opt_level 0": ["compile", *given, "-o", out / "quick", "--opt_level", "0"],
        "compile": ["compile", *given, "-o", out],
        "calibrate": ["calibrate", *given, "-o", out / "table"],
        "simulate": ["simulate", program, "--input", samples, "-o", out / "results"],
        "validate": ["validate", program, "-m", model, "--input", samples],
        "profile": ["profile", program, "-o", out / "profile"],
        "diff": ["diff", program, out / "quick" / program.name],
        "inspect": ["inspect", program],
    }


def print_table(corner: str, columns: dict[str, dict[str, str]]) -> None:
    print(f"| {corner} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for row in next(iter(columns.values())):
        print(f"| {row} | {' | '.join(column[row] for column in columns.values())} |")
    print(flush=True)


def measure_case(run: Runner, model: Path, config: Path, samples: Path) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as out:
        lines = commands(model, ["-c", config], samples, Path(out))
        column = {f"`{name}`": str(run(*words)) for name, words in lines.items()}
        for name in ["compile", "simulate"]:
            one, two = (run(*lines[name], "--threads", count).seconds for count in "12")
            column[f"`{name}`: two threads against one"] = f"{one / two:.2f}"
    return column


def measure_growth(run: Runner, size: tuple[int, ...]) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([sys.executable, HERE / "synthetic.py", name, *map(str, size)], check=True)
        source: Words = [
            "--calibration_data",
            folder / "samples",
            "--calibration_num",
            f"{size[3]}",
        ]
        lines = commands(folder / "model.onnx", source, folder / "samples", folder / "out")
        return {f"`{name}`": str(run(*words)) for name, words in lines.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description="Times every command of dx_com.")
    parser.add_argument("--dx_com", type=Path, default=HERE.parent / "build/bin/dx_com")
    parser.add_argument("--case", type=Path, nargs=3, action="append", default=[])
    parser.add_argument("--growth", action="store_true", help="ten times the job, in three ways")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()

    run = Runner(options.dx_com, options.repeats)
    print(f"`dx_com --version`: {Runner(options.dx_com, 10)('--version')}\n")
    if options.case:
        columns = {f"`{case[0].stem}`": measure_case(run, *case) for case in options.case}
        print_table("Command", columns)
    if options.growth:
        print_table("Command", {name: measure_growth(run, size) for name, size in SIZES.items()})


if __name__ == "__main__":
    main()
