"""The documents that are made from the product stay up to date."""

import re

import pytest
from harness import ROOT, run


@pytest.mark.parametrize("target", ["m1", "v3"])
def test_the_register_reference(target):
    assert run("inspect", target).stdout.strip() in (ROOT / "docs/registers.md").read_text()


def test_every_converter_is_listed():
    sources = "".join(path.read_text() for path in (ROOT / "frontend/onnx").glob("*.cpp"))
    converters = set(re.findall(r'(?:\{|converters\[|DX_POINTWISE\()"([A-Z]\w+)"', sources))
    assert {"Add", "Clip", "Conv", "Relu"} < converters
    assert converters - set(re.findall(r"\w+", (ROOT / "docs/operators.md").read_text())) == set()
