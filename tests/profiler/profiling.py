"""Compiles and profiles small models."""

import json

from harness import Project, report

MARKUP = '</script><b>"x"'
SAME = {"pads": [1] * 4}


class Profiled(Project):
    """With 8 bits, unless `flags` say otherwise."""

    def __init__(self, graph, folder, *flags):
        super().__init__(graph, folder)
        self.files = folder / "profile"
        self.summary = self.compile("--precision", "int8", "--bare_calibration", *flags)

    def profiling(self, *flags):
        return "profile", self.program, "-o", self.files, *flags

    def profile(self, *flags):
        return report(*self.profiling(*flags))

    def findings(self, *flags):
        return {finding["rule"]: finding for finding in self.profile(*flags)["advice"]}

    def trace(self, *flags):
        self.profile(*flags)
        return json.loads((self.files / "trace.json").read_text())["traceEvents"]


def network(g):
    """Each engine has work, and there is a residual and a concatenation."""
    x = g.Relu(g.conv(g.input(1, 3, 48, 48), 32, 3, 3, 3, name="stem/conv", **SAME), name="act")
    y = g.conv(x, 32, 32, 3, 3, name="body/a", **SAME)
    y = g.Add(g.conv(g.Relu(y), 32, 32, 1, 1, name="body/b"), x, name="body/add")
    x = g.MaxPool(g.Concat(x, y, axis=1), kernel_shape=[2, 2], strides=[2, 2], name="pool")
    g.Softmax(g.conv(x, 16, 64, 1, 1, name=MARKUP), axis=1, name="softmax[0]")
    return g
