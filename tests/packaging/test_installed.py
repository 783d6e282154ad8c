"""What `./dev package` and `cmake --install` leave, used from outside the checkout.

DX_COM_WITH_TORCH=1 also installs PyTorch beside the wheel, which downloads several gigabytes.
"""

import os
import subprocess
import sys

import pytest
from harness import ROOT

EXAMPLE = ROOT / "examples/fashion"
NEIGHBOURS = {"onnx": "onnx", "onnxruntime": "onnxruntime", "opencv-python-headless": "cv2"}
if os.environ.get("DX_COM_WITH_TORCH"):
    NEIGHBOURS["torch"] = "torch"

# Each library does work that needs its own threads, protobuf, codecs and C++ streams.
WORK = {
    "onnx": "onnx.checker.check_model(onnx.shape_inference.infer_shapes(onnx.load(model)), True)",
    "onnxruntime": "onnxruntime.InferenceSession(model).run(None, {'image': x[:1]})",
    "cv2": "assert cv2.imwrite('a.png', cv2.resize(x[0, 0], (999, 999)).astype('u1'))",
    "torch": "assert (torch.ones(999, 999) @ torch.ones(999, 999))[0, 0] == 999",
    "dx_com": """
program = dx_com.compile(model, 'out', example + '/config.json', [x], no_cache=True)
report = program.validate(example + '/test.npy', example + '/labels.npy')
assert report.bit_exact and report.top1_int8 > 85
open('b.pgm', 'wb').write(b'P5 2 2 255 abcd')
assert program.run_image('b.pgm')['scores'].shape == (1, 10)
try:
    dx_com.ir.parse('no MLIR')
    raise SystemExit('an exception was lost')
except dx_com.CompileError:
    pass""",
}


def run(*command, cwd, **options):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs a program of a fresh virtual environment, with no variable of ours."""
    folder = tmp_path_factory.mktemp("installed")
    [wheel] = ROOT.glob("dist/*-cp311-manylinux_2_28_*.whl")
    run(sys.executable, "-I", "-m", "venv", folder, cwd=folder)
    run(folder / "bin/python", "-I", "-m", "pip", "install", wheel, *NEIGHBOURS, cwd=folder)
    bare = {"HOME": str(folder), "PATH": "/usr/bin:/bin"}
    return lambda name, *words: run(folder / "bin" / name, *words, cwd=folder, env=bare)


def test_the_three_programs_run(installed):
    assert "bit-exact" in installed("dx_com", "demo")
    assert installed("dxcom", "--version").startswith("dx_com ")
    assert "npu-fuse" in installed("dx-opt", "--help")


def test_it_loads_nothing_from_the_build_environment(installed):
    maps = installed("python", "-c", "import dx_com; print(open('/proc/self/maps').read())")
    assert "libdnnl" in maps and os.environ["DX_ENV"] not in maps


@pytest.mark.parametrize("is_first", [True, False])
def test_it_shares_a_process_with_the_libraries_that_it_also_brings(installed, is_first):
    modules = list(NEIGHBOURS.values())
    modules.insert(0 if is_first else len(modules), "dx_com")
    lines = [f"example = {str(EXAMPLE)!r}", "model = example + '/fashion.onnx'", "import numpy"]
    lines += ["x = numpy.load(example + '/calibration.npy').astype('f4').reshape(-1, 1, 28, 28)"]
    lines += [f"import {name}\n{WORK[name]}" for name in modules * 2]
    assert installed("python", "-c", "\n".join([*lines, "print('done')"])) == "done\n"


def test_the_cpp_example_builds_on_the_installed_package(tmp_path):
    run("cmake", "--install", ROOT / "build", "--prefix", "prefix", cwd=tmp_path)
    found = f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}"
    run("cmake", "-S", ROOT / "examples/cpp", "-B", "build", "-G", "Ninja", found, cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    arguments = EXAMPLE / "fashion.onnx", EXAMPLE / "calibration.npy", "out"
    assert "modelled cycles" in run("build/classify", *arguments, cwd=tmp_path)
    assert "bit-exact" in run("prefix/bin/dxcom", "demo", cwd=tmp_path)
