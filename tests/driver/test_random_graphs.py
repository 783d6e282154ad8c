"""Ops in orders that nobody thought of, so that rewrites and layouts meet each other.

As a script, this tries COUNT seeds from FIRST on, each on one target and with one goal:

    python tests/driver/test_random_graphs.py FIRST COUNT
"""

import argparse
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from harness import TARGETS, Project, assert_float_output
from onnx.reference import ReferenceEvaluator
from random_graphs import Grower

# The generator expects over 28 dB of a steady output. A misplaced value leaves about none.
FLOOR = 15
MACHINES = [(target, "latency") for target in TARGETS] + [("m1", "throughput")]


def check_float_module(project):
    # Errors add up along a chain of twenty steps.
    tolerance = 2e-4
    graph = project.graph
    for index, (name, actual, expected) in enumerate(project.compare(project.model)):
        try:
            assert_float_output(name, actual, expected, tolerance)
        except AssertionError:
            # ONNX Runtime's LayerNorm loses digits where the mean is large. ONNX's does not.
            sample = graph.sample(index // len(graph.output_names()))
            [other] = ReferenceEvaluator(graph.model()).run([name], sample)
            assert_float_output(name, actual, other, tolerance)


def check_seed(seed, folder, machines):
    grower = Grower(seed)
    project = Project(grower.g, folder)
    check_float_module(project)
    for target, goal in machines:
        flags = "--target", target, "--optimize", goal, "--calibration_method", "minmax"
        summary = project.compile(*flags)
        assert grower.has_host_ops() or summary["host_ops"] == 0, summary["host_nodes"]
        sqnr = project.validate()
        poor = {name: sqnr[name] for name in grower.steady_outputs() if sqnr[name] < FLOOR}
        assert not poor, f"too few decibels on {target}: {poor}"


@pytest.mark.parametrize("seed", range(30))
def test_random_graph(seed, tmp_path):
    check_seed(seed, tmp_path, MACHINES)


def failure(root, seed):
    """Says what went wrong with a seed, if anything, and then keeps its files."""
    folder, machine = root / str(seed), MACHINES[seed % len(MACHINES)]
    try:
        check_seed(seed, folder, [machine])
    except Exception as error:
        return f"seed {seed} on {machine}, in {folder}: {str(error).strip() or repr(error)}"
    shutil.rmtree(folder)
    return None


def main():
    parser = argparse.ArgumentParser(description="Tries many random graphs.")
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="the number of seeds")
    parser.add_argument("--jobs", type=int, default=2, help="processes at a time")
    options = parser.parse_args()

    root, failures = Path(tempfile.mkdtemp(prefix="random_graphs_")), 0
    seeds = range(options.first, options.first + options.count)
    with ProcessPoolExecutor(options.jobs) as pool:
        for message in filter(None, pool.map(partial(failure, root), seeds)):
            failures += 1
            print(message, flush=True)
    print(f"{failures} of {options.count} graphs failed")
    if not failures:
        root.rmdir()
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
