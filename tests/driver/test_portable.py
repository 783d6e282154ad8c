"""--float64_calibration gives the same bytes on every CPU."""

import json
import platform
import re

import numpy as np
import pytest
from harness import Project
from PIL import Image

OLD_CPU = {
    "ONEDNN_MAX_CPU_ISA": "SSE41",
    "OPENCV_CPU_DISABLE": "AVX512-SKX,AVX2,FMA3,FP16,AVX",
    "OPENCV_IPP": "sse42",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX2,-FMA,-AVX",
}
STEPS = [
    {"div": {"x": 255}},
    {"resize": {"mode": "torchvision", "size": 41, "interpolation": "LANCZOS"}},
    {"resize": {"size": 24, "interpolation": "CUBIC"}},
    {"convertColor": {"form": "BGR2YUV"}},
    {"transpose": {"axis": [2, 0, 1]}},
]


@pytest.fixture
def project(g, tmp_path):
    x = g.Relu(g.conv(g.input(1, 3, 24, 24), 32, 3, 3, 3, pads=[1, 2, 0, 1]))
    x = g.Tanh(g.conv(x, 32, 1, 3, 3, group=32, strides=[2, 1], pads=[1] * 4))
    x = g.conv(x, 12, 16, 3, 2, group=2, dilations=[1, 2])
    scores = g.Softmax(g.MatMul(x, g.Transpose(x, perm=[0, 1, 3, 2])))
    g.Gemm(g.Flatten(g.MatMul(scores, x)), g.weights(5, 12 * 10 * 23), transB=1)
    return Project(g, tmp_path)


def test_the_portable_kernels_find_the_same_ranges(project):
    def outputs(*flags):
        project.compile("--calibration_method", "minmax", "--dump_ir", project.folder, *flags)
        [dump] = project.folder.glob("*calibrate.mlir")
        ranges = re.findall(r"#npu\.range<(.*?)>", dump.read_text())
        return [
            float(x) for text in ranges for x in re.findall(r"-?\d[\d.]*(?:[eE][-+]?\d+)?", text)
        ]

    usual = outputs()
    assert len(usual) > 10
    assert outputs("--float64_calibration") == pytest.approx(usual, rel=1e-4, abs=1e-6)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the switches are those of x86")
def test_the_same_bytes_with_another_instruction_set(project, monkeypatch):
    pictures, config = project.folder / "pictures", project.folder / "c.json"
    pictures.mkdir()
    for index in range(3):
        noise = project.graph.random.integers(0, 256, (50, 70, 3), np.uint8)
        Image.fromarray(noise).save(pictures / f"{index}.jpg")
    config.write_text(json.dumps({"default_loader": {"preprocessings": STEPS}}))

    def compiled(*flags):
        project.compile("-c", config, "--calibration_data", pictures, *flags)
        return project.program.read_bytes(), project.module.read_bytes()

    usual, portable = compiled(), compiled("--float64_calibration", "--threads", 3)
    for name, value in OLD_CPU.items():
        monkeypatch.setenv(name, value)
    assert compiled("--float64_calibration", "--threads", 1) == portable
    if compiled() == usual:
        pytest.skip("this CPU has nothing to switch off")
