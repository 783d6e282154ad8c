"""Writes a residual network of any size, with random weights and samples.

python benchmarks/synthetic.py FOLDER LAYERS HEIGHT WIDTH SAMPLES
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

CHANNELS = 32


def network(layers: int, height: int, width: int) -> onnx.ModelProto:
    random = np.random.default_rng(0)
    nodes: list[onnx.NodeProto] = []
    weights: list[onnx.TensorProto] = []

    def add(op: str, *inputs: str) -> str:
        name = f"{op}{len(nodes)}"
        nodes.append(helper.make_node(op, inputs, [name], name))
        return name

    def conv(x: str, channels: int, gain: float) -> str:
        values = random.normal(0, gain / np.sqrt(9 * channels), (CHANNELS, channels, 3, 3))
        weights.append(numpy_helper.from_array(values.astype(np.float32), f"w{len(weights)}"))
        name = add("Conv", x, weights[-1].name)
        nodes[-1].attribute.append(helper.make_attribute("pads", [1] * 4))
        return name

    x = conv("x", 3, 1)
    for _ in range(layers // 2):
        x = add("Add", x, conv(add("Relu", conv(x, CHANNELS, 1)), CHANNELS, 1 / np.sqrt(layers)))
    ports = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in [("x", [1, 3, height, width]), (add("GlobalMaxPool", x), None)]
    ]
    graph = helper.make_graph(nodes, "synthetic", ports[0], ports[1], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=10)


def main() -> None:
    folder = Path(sys.argv[1])
    layers, height, width, samples = map(int, sys.argv[2:])
    (folder / "samples").mkdir(parents=True)
    onnx.save(network(layers, height, width), folder / "model.onnx")
    random = np.random.default_rng(1)
    for index in range(samples):
        sample = random.standard_normal((1, 3, height, width), np.float32)
        np.save(folder / f"samples/{index}.npy", sample)


if __name__ == "__main__":
    main()
